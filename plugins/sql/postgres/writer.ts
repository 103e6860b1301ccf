import { writerPlugin } from '../writer/index.js';
import { dialect } from './dialect.js';

export const writer = writerPlugin(dialect);
