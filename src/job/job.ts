import type { HookEvent } from '../plugin/hook.js';
import type { JsonObject } from '../plugin/json.js';
import type { PluginContext } from '../plugin/plugin.js';
import type { ResolvedNode } from './plugins.js';
import type { Deletes, ErrorLimit, Incremental, JobFile, Retry } from './schema.js';
import type { Redact } from './secrets.js';
import type { Variables } from './variables.js';

/** A reader or writer as plain data. Its variables are unfilled, so it can travel without its secrets. */
export interface NodeSpec {
  settings: JsonObject;
  context: PluginContext;
}

/** The settings that apply to one stream. */
export interface Pipeline {
  reader: NodeSpec;
  writer: NodeSpec;
  incremental: Incremental | undefined;
  deletes: Deletes | undefined;
  errorLimit: ErrorLimit;
  channels: number;
  retry: Retry;
}

export interface JobHook extends ResolvedNode<'hook'> {
  event: HookEvent;
  /** Its place in the job and its plugin, for messages. */
  name: string;
  timeout: number;
}

/** A job as its files gave it, with variables unfilled: plain data, from which another process makes the same job. */
export interface Definition {
  /** The files that it extends, and last its own. */
  files: string[];
  data: JsonObject;
}

/** A validated job. */
export interface Job extends Pick<JobFile, 'state' | 'speed' | 'threads' | 'schedule'> {
  name: string;
  file: string;
  definition: Definition;
  /** Whether the reader can have more than one stream. */
  manyStreams: boolean;
  /** The settings before any of `streams` apply. */
  defaults: Pipeline;
  pipeline(stream: string): Promise<Pipeline>;
  hooks: JobHook[];
  variables: Variables;
  redact: Redact;
}

/** The reader's node in the one-reader, one-writer form. */
export const READER_NODE = 'reader';
