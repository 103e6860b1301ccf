import type { z } from 'zod';
import type { Hook } from './hook.js';
import type { Reader } from './reader.js';
import type { Writer } from './writer.js';

export interface PluginContext {
  job: string;
  /** Where relative paths in the options start. */
  directory: string;
  /** Milliseconds after which a request to a server must be given up as a transient error. */
  timeout: number;
}

interface NodePlugin<Kind, Options, Instance> {
  kind: Kind;
  /** Validates the node's keys in the job file, all but `use`. */
  options: z.ZodType<Options>;
  /** Must not connect yet. */
  create(options: Options, context: PluginContext): Instance;
}

export interface ReaderPlugin<Options = unknown> extends NodePlugin<'reader', Options, Reader> {
  /** Whether these options can name more than one stream, now or later. */
  manyStreams?(options: Options): boolean;
}

export type WriterPlugin<Options = unknown> = NodePlugin<'writer', Options, Writer>;

/** Its options must leave the key `timeout` to the engine. */
export interface HookPlugin<Options = unknown> extends NodePlugin<'hook', Options, Hook> {
  /** Texts that must not appear in logs, errors or state, besides the job's passwords. */
  secrets?(options: Options): string[];
}
