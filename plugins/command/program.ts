// Runs a hook's program, and passes its output to the log.
import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type HookContext, pluralize, SyncError } from '../../src/plugin/index.js';

/**
 * How many milliseconds to wait for the pipes to close after the program has ended. A daemon that it started may keep
 * them open.
 */
const LAST_OUTPUT_WAIT = 200;

const MAX_LINES = 200;
const LONGEST_LINE = 2000;

/**
 * Passes a program's output to the log, in bounded memory. A long line is left out and not cut, because half a secret
 * would not be redacted. The returned function gives the last line, and drops whatever comes after that call.
 */
function logOutput(pipes: Readable[], context: HookContext): () => string {
  /** For each pipe, the start of a line whose end has not come. */
  const partial = pipes.map(() => '');
  let count = 0;
  let lastLine = '';
  let hasEnded = false;
  const add = (line: string): void => {
    if (hasEnded || line.trim() === '') return;
    lastLine = line.length > LONGEST_LINE ? `(a line of over ${LONGEST_LINE} characters)` : line;
    if (++count <= MAX_LINES) context.log(lastLine);
  };

  for (const [index, pipe] of pipes.entries()) {
    pipe.setEncoding('utf8').on('data', (text: string) => {
      const lines = (partial[index]! + text).split(/[\r\n]/);
      partial[index] = lines.pop()!.slice(0, LONGEST_LINE + 1);
      lines.forEach(add);
    });
  }
  return () => {
    partial.forEach(add);
    hasEnded = true;
    if (count > MAX_LINES) context.log(`(${pluralize(count - MAX_LINES, 'more line')})`);
    return lastLine;
  };
}

/** Runs a program in a process group of its own. Errors name the program only, since an argument may be a secret. */
export async function runProgram(
  command: string[],
  place: Pick<SpawnOptions, 'cwd' | 'env'>,
  input: string,
  context: HookContext,
): Promise<void> {
  const [program, ...args] = command as [string, ...string[]];
  const child = spawn(program, args, { ...place, detached: process.platform !== 'win32' });
  await once(child, 'spawn').catch((error: unknown) => {
    throw new SyncError('permanent', `Cannot start ${program}: ${(error as NodeJS.ErrnoException).code!}.`, {
      fix: 'It must be on PATH, or be an executable file with a path from the job file, such as ./notify.sh. Each argument is an item of its own.',
    });
  });
  const closed = new Promise((resolve) => child.once('close', resolve));
  const endOutput = logOutput([child.stdout, child.stderr], context);
  // The program need not read its input.
  child.stdin.on('error', () => undefined).end(input);

  const kill = (): void => {
    try {
      process.kill(-child.pid!, 'SIGKILL');
    } catch {
      // It has just ended, or the system has no process groups.
      child.kill('SIGKILL');
    }
  };
  context.signal.addEventListener('abort', kill);
  process.once('exit', kill);
  try {
    await once(child, 'exit');
  } finally {
    context.signal.removeEventListener('abort', kill);
    process.off('exit', kill);
  }

  await Promise.race([closed, sleep(LAST_OUTPUT_WAIT, undefined, { ref: false })]);
  const lastLine = endOutput();
  child.stdin.destroy();
  // The pipes stay open and are still read. A daemon, such as a tunnel, would die at its next write to a closed pipe.
  for (const pipe of [child.stdout, child.stderr]) if (pipe instanceof Socket) pipe.unref();

  if (child.exitCode === 0) return;
  const end = child.signalCode ? `was ended by ${child.signalCode}` : `exited with status ${child.exitCode!}`;
  throw new SyncError('permanent', `${program} ${end}${lastLine ? `: ${lastLine}` : '.'}`);
}
