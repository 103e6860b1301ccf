// The entry point of a runner process. It runs one job at a time, and never outlives its scheduler for long.
import { runJob } from '../engine/commands/run.js';
import type { Observer } from '../engine/runtime/context.js';
import type { Job } from '../job/job.js';
import { reviveJob } from '../job/load.js';
import { SyncError } from '../plugin/errors.js';
import { temporalExecutor } from '../temporal/index.js';
import { type FromRunner, gracePeriod, type RunRequest, type ToRunner } from './runner-protocol.js';

let running: AbortController | undefined;
let current: Job | undefined;
let isShuttingDown = false;

/** Resolves even if the scheduler has exited. */
function send(message: FromRunner): Promise<unknown> {
  return new Promise((sent) => process.send!(message, undefined, undefined, sent));
}

const observer: Observer = {
  log: (...entry) => void send({ type: 'log', entry }),
  progress: () => undefined,
};

async function run({ definition, parameters, temporal, state }: RunRequest): Promise<void> {
  const { signal: stop } = (running = new AbortController());
  const job = (current = await reviveJob(definition, parameters));
  const options = { isScheduled: true, unlessPaused: true, executor: temporalExecutor(temporal) };
  const result = await runJob({ job, statePath: state, options, observer, stop });
  running = undefined;
  await send({ type: 'end', result, residentBytes: process.memoryUsage.rss() });
  if (isShuttingDown) process.exit();
}

function shutDown(): void {
  isShuttingDown = true;
  if (!running) process.exit();
  running.abort();
  setTimeout(() => process.exit(), gracePeriod(current));
}

process.on('message', (message: ToRunner) => {
  if (message.type === 'run') void run(message);
  else
    running?.abort(message.failure && new SyncError('permanent', message.failure.message, message.failure));
});
// A service manager may signal every process of the service.
for (const event of ['disconnect', 'SIGINT', 'SIGTERM']) process.on(event, shutDown);
