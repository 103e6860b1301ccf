// The types of a loaded job, as the engine sees it.
import type { Finding } from '../plugin/errors.js';
import type { Json, JsonObject } from '../plugin/helpers/json.js';
import type { HookEvent } from '../plugin/hook.js';
import type { PluginContext } from '../plugin/plugin.js';
import type { Need } from '../plugin/shape.js';
import type { ResolvedNode } from './plugins/registry.js';
import type { Audit, Deletes, ErrorLimit, Incremental, JobFile, Retry } from './schema.js';
import type { Redact } from './secrets/redact.js';
import { secretFilesIn, type Variables } from './variables.js';

export interface JobContext extends PluginContext {
  /**
   * The folder of an unpacked bundle. Plugins, and the files that they name, are looked for there and not in
   * `directory`.
   */
  code?: string;
}

/**
 * A node's plugin and options as plain data. Its variables are not filled, so it can be sent to a worker without its
 * secrets.
 */
export interface NodeSpec {
  settings: JsonObject;
  context: JobContext;
}

export interface JobNode {
  name: string;
  kind: 'reader' | 'transform' | 'writer';
  spec: NodeSpec;
  /** Each input is `NODE` or `NODE.OUTPUT`. */
  inputs: string[];
  /** Whether it cannot run on another machine. */
  isLocal: boolean;
  /** The given options that choose documents, with their variables not filled. Unless `isCertain`, they only may. */
  filter?: { options: JsonObject; isCertain: boolean };
}

/** A step or a writer, with only those inputs that one reader feeds. */
export interface FlowNode extends JobNode {
  /** Whether other readers feed it too. */
  manyReaders: boolean;
  needs: Need[];
  /** The outputs of a router that must be connected to a node, but are not. */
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
  /** Undefined if the job says nothing about the audit. */
  audit: Audit | false | undefined;
  errorLimit: ErrorLimit;
  /** The rules that the job could name in `accept`. */
  risks: string[];
  /** The rules that the job names in `accept`. */
  accept: string[];
  allowResend: boolean;
  channels: number;
  /** False if `channels` is only this machine's default. */
  setsChannels: boolean;
  retry: Retry;
}

export interface JobHook extends ResolvedNode<'hook'> {
  event: HookEvent;
  /** The hook's key in the job and its plugin, for messages. */
  name: string;
  timeout: number;
}

/** A job as plain data, with its variables not filled. Another process can build the same job from it. */
export interface Definition extends Pick<JobContext, 'code'> {
  /** The files that the job extends, followed by its own file. */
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
  /** Each node comes after its inputs. Neither `nodes` nor `pipelines` has the overrides of `streams` applied. */
  nodes: JobNode[];
  /** One for each reader. */
  pipelines: Pipeline[];
  /** Gives the pipeline of the stream with this label, with the overrides of `streams` applied, and its name. */
  pipeline(label: string): Promise<Pipeline & { stream: string }>;
  hooks: JobHook[];
  /** The end of a sentence that tells the user how to accept these rules. */
  acceptLine(rules: string[]): string;
  /** A setting as the job's own file would hold it, and the words for the place where it goes. */
  settingLine(key: string, value: Json): string;
  settingsPlace: string;
  /** Warnings about the file itself. */
  findings: Finding[];

  /** With the text of its secret files, as they were when the job was loaded. */
  variables: Variables;
  redact: Redact;
}

/** Whether the options that choose the node's documents hold a secret from a file. */
export function hasSecretFilter({ filter }: JobNode): boolean {
  return secretFilesIn(filter?.options ?? null).length > 0;
}

export function writersOf<Node extends JobNode>(nodes: readonly Node[]): Node[] {
  return nodes.filter(({ kind }) => kind === 'writer');
}
