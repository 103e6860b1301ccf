// The plugin API, published as `tidemark/plugin`. Whatever is exported here stays.
export { z } from 'zod';
export { Batch, type BatchMarks, type Unreadable } from './batch.js';
export { type ChangeLog, type ChangeRequest, historyLost, type Token } from './changes.js';
export { type CursorType, type CursorValue, dateCursor, timeOf, type Window } from './cursor.js';
export type { Diagnosis } from './safety/diagnosis.js';
export { type ErrorKind, type Finding, SyncError } from './errors.js';
export type { Hiding } from './safety/hiding.js';
export type { Hook, HookContext, HookEvent, HookFacts, HookResult } from './hook.js';
export type { Json } from './helpers/json.js';
export { option } from './options.js';
export type { HookPlugin, PluginContext, ReaderPlugin, TransformPlugin, WriterPlugin } from './plugin.js';
export type { Mismatch, ReadBack, ReadBackRequest, Snapshot } from './read-back.js';
export type {
  Endpoint,
  Reader,
  ReadRequest,
  SampleOptions,
  Selection,
  Slice,
  SplitRequest,
  StreamInfo,
  Survey,
  SurveyRequest,
} from './reader.js';
export { isSecretName } from './helpers/secret-names.js';
export type { Field, FieldType, Need, Shape } from './shape.js';
export type { PrivateArea, ReadContext, RunVariables, SharedArea, TaskContext, Value } from './task.js';
export { mapRows, RowError, type RowFacts, type Step, type StepResult, type Transform } from './transform.js';
export type {
  Destination,
  InspectRequest,
  Purger,
  Rejection,
  ScriptRunner,
  Scripts,
  Sink,
  SinkContext,
  Writer,
  WriteResult,
} from './writer.js';
