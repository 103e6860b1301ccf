import { driver } from './driver.js';
import { floor } from './floor.js';
import { sync } from './sync.js';
import { tableFunction } from './table-function.js';

/** Each finds no table, leaves it filled with the dataset, and returns what that cost. */
export const CONTENDERS = { sync, mongodb: tableFunction, driver, floor };
