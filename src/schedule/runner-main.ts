// The entry point of a runner process. It runs one job at a time, and never outlives its scheduler for long.
import { runJob } from '../engine/commands/run.js';
import type { Observer } from '../engine/runtime/context.js';
import { toPlain } from '../engine/runtime/plain-error.js';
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

async function loadAndRun(
  { definition, parameters, temporal, state }: RunRequest,
  stop: AbortSignal,
): Promise<FromRunner> {
  let job: Job;
  try {
    job = current = await reviveJob(definition, parameters);
  } catch (error) {
    return { type: 'unloadable', error: toPlain(error) };
  }
  const options = { isScheduled: true, unlessPaused: true, executor: temporalExecutor(temporal) };
  const result = await runJob({ job, statePath: state, options, observer, stop });
  return { type: 'end', result, residentBytes: process.memoryUsage.rss() };
}

async function run(request: RunRequest): Promise<void> {
  running = new AbortController();
  const outcome = await loadAndRun(request, running.signal);
  running = undefined;
  await send(outcome);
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
