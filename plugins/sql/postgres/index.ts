import { readerPlugin, writerPlugin } from '../plugins.js';
import { dialect } from './dialect.js';

export const reader = readerPlugin(dialect);
export const writer = writerPlugin(dialect);
