import { totalmem } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { CONTENDERS } from './contenders/index.js';
import { SCENARIOS } from './scenarios/index.js';
import { SHAPES } from './shapes.js';

export interface Options {
  scenarios: (keyof typeof SCENARIOS)[];
  shapes: (keyof typeof SHAPES)[];
  contenders: (keyof typeof CONTENDERS)[];
  size: number;
  largeSize: number;
  changes: number;
  stallSeconds: number;
  followSeconds: number;
  runs: number;
  workers: number;
  repeats: number;
  cacheGb: number;
}

function positive(text: string) {
  const value = Number(text);
  if (!Number.isInteger(value) || value < 1) throw new InvalidArgumentError('Give a whole number above 0.');
  return value;
}

function some(flag: string, description: string, of: object, defaults = Object.keys(of)) {
  return new Option(`${flag} <names...>`, description).choices(Object.keys(of)).default(defaults);
}

export function parseOptions() {
  return new Command('npm run bench --')
    .description(
      'Measures Tidemark. Loaded documents are kept in .cache/bench-data, which is safe to delete.',
    )
    .addOption(some('--scenarios', 'what to measure', SCENARIOS, ['load']))
    .addOption(some('--shapes', 'the documents of `load`', SHAPES, ['orders']))
    .addOption(some('--contenders', 'who takes part in `load`', CONTENDERS))
    .option('--size <n>', 'documents in a collection', positive, 1_000_000)
    .option(
      '--large-size <n>',
      'documents in the large collection of `changes` and `scale`',
      positive,
      10_000_000,
    )
    .option('--changes <n>', 'documents changed before each run of `changes`', positive, 10_000)
    .option('--stall-seconds <n>', 'how long the writer of `stall` stalls', positive, 15)
    .option('--follow-seconds <n>', 'how long `follow` makes changes', positive, 60)
    .option('--runs <n>', 'scheduled runs of `soak`', positive, 5000)
    .option('--workers <n>', 'worker processes of `temporal`', positive, 1)
    .option('--repeats <n>', 'runs behind each median', positive, 3)
    .option('--cache-gb <n>', "mongod's cache", positive, Math.ceil(totalmem() / 3 / 2 ** 30))
    .parse()
    .opts<Options>();
}
