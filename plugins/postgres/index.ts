import { readerPlugin, writerPlugin } from '../common/sql/plugins.js';
import { dialect } from './dialect.js';

export const reader = readerPlugin(dialect);
export const writer = writerPlugin(dialect);
