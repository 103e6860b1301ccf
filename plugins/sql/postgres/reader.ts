import { readerPlugin } from '../reader/index.js';
import { dialect } from './dialect.js';

export const reader = readerPlugin(dialect);
