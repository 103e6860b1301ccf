import { spawn, type ChildProcess } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * Runs a shell command once this process is gone, and returns a function that calls it off.
 *
 * Exit handlers miss SIGKILL and crashes. So a shell waits on a pipe from us, which the kernel closes
 * however we end. It has its own process group, to be out of reach of Ctrl-C.
 */
function afterExit(command: string, argument: string) {
  const shell = spawn('/bin/sh', ['-c', `read line; ${command}`, 'sh', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  return () => shell.kill('SIGKILL');
}

/** Makes sure that `child` does not outlive this process. */
export function tether(child: ChildProcess) {
  if (child.pid === undefined) return;
  // Called off when the child ends, since its pid may then be given to a stranger.
  child.once('exit', afterExit('kill -9 "$1"', String(child.pid)));
}

/** A new folder that goes with `remove()`, or else with this process. */
export function tempFolder(name: string, parent = tmpdir()) {
  const path = mkdtempSync(join(parent, `tidemark-${name}-`));
  // The pause lets tethered children die first, so that none writes into the folder again.
  const callOff = afterExit('sleep 1; rm -rf "$1"', path);
  return {
    path,
    async remove() {
      await rm(path, { recursive: true, force: true, maxRetries: 3 });
      callOff();
    },
  };
}
