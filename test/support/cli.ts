import { CLI, startNode, type NodeOptions } from '../../scripts/node-process.js';

/** Starts the built CLI. Await `done` for its result, or `kill()` it, or `signal()` it first. */
export function startCli(args: string[], options: NodeOptions) {
  const child = startNode([CLI, ...args], options);
  const done = child.done.then((result) => {
    const lines = args.includes('--json') ? result.stdout.split('\n').filter(Boolean) : [];
    const jsonLines = lines.map((line) => JSON.parse(line));
    return { ...result, json: jsonLines[0], jsonLines };
  });
  return { ...child, done, kill: () => child.kill().then(() => done) };
}
