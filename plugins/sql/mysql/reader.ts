import { readerPlugin, writerPlugin } from '../writer/index.js';
import { dialect } from './dialect.js';

export const reader = readerPlugin(dialect);
export const writer = writerPlugin(dialect);
