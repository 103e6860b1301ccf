import type { Finding } from '../plugin/errors.js';
import type { JsonObject } from '../plugin/helpers/json.js';
import type { HookEvent } from '../plugin/hook.js';
import type { PluginContext } from '../plugin/plugin.js';
import type { Need } from '../plugin/shape.js';
import type { ResolvedNode } from './plugins/registry.js';
import type { Deletes, ErrorLimit, Incremental, JobFile, Retry } from './schema.js';
import type { Redact } from './secrets/redact.js';
import type { Variables } from './variables.js';

export interface JobContext extends PluginContext {
  /** For a bundled job: what stands in for `directory` when its plugins, and the files they name, are looked for. */
  code?: string;
}

/** A node's plugin and options as plain data. Its variables are unfilled, so it can travel without its secrets. */
export interface NodeSpec {
  settings: JsonObject;
  context: JobContext;
}

export interface JobNode {
  name: string;
  kind: 'reader' | 'transform' | 'writer';
  spec: NodeSpec;
  /** Each is `NODE` or `NODE.OUTPUT`. */
  inputs: string[];
  /** Whether it cannot run on another machine. */
  isLocal: boolean;
}

/** A step or a writer, with only those inputs that one reader feeds. */
export interface FlowNode extends JobNode {
  /** Whether other readers feed it too. */
  manyReaders: boolean;
  needs: Need[];
  /** The outputs of a router that should lead to a node, and do not. */
  unusedOutputs: string[];
}

/** One reader with all that is downstream of it, and the settings that apply to one of its streams. */
export interface Pipeline {
  reader: JobNode;
  /** Whether the reader can have more than one stream. */
  manyStreams: boolean;
  /** Each node comes after its inputs. */
  flow: FlowNode[];
  incremental: Incremental | undefined;
  deletes: Deletes | undefined;
  errorLimit: ErrorLimit;
  /** The rules that the job could name in `accept`. */
  risks: string[];
  /** Those that it does name. */
  accept: string[];
  allowResend: boolean;
  channels: number;
  /** False if `channels` is only this machine's default. */
  setsChannels: boolean;
  retry: Retry;
}

export interface JobHook extends ResolvedNode<'hook'> {
  use: string;
  event: HookEvent;
  /** Its place in the job and its plugin, for messages. */
  name: string;
  timeout: number;
}

/** A job as its files gave it, with variables unfilled: plain data, from which another process makes the same job. */
export interface Definition extends Pick<JobContext, 'code'> {
  /** The files that it extends, and last its own. */
  files: string[];
  data: JsonObject;
}

/** A validated job. */
export interface Job extends Pick<JobFile, 'state' | 'speed' | 'threads' | 'schedule' | 'retry' | 'dryRun'> {
  name: string;
  file: string;
  definition: Definition;
  context: JobContext;
  channels: number;
  /** Each comes after its inputs. These and `pipelines` are as they are before any of `streams` applies. */
  nodes: JobNode[];
  /** One for each reader. */
  pipelines: Pipeline[];
  /** That of the stream with this label, and the stream's own name. */
  pipeline(label: string): Promise<Pipeline & { stream: string }>;
  hooks: JobHook[];
  /** The end of a sentence that tells the user how to accept these rules. */
  acceptLine(rules: string[]): string;
  /** Warnings about the file itself. */
  findings: Finding[];
  /** The local plugins, and the files that any plugin names, as the job spells them. */
  files: string[];
  /** The npm packages that it names as plugins. */
  packages: string[];
  variables: Variables;
  redact: Redact;
}

export function writersOf<Node extends JobNode>(nodes: readonly Node[]): Node[] {
  return nodes.filter(({ kind }) => kind === 'writer');
}
