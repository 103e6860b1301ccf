import { createRequire } from 'node:module';
import { styleText } from 'node:util';
import type { SingleBar } from 'cli-progress';
import { type Logger, pino } from 'pino';
import type { Observer } from '../../engine/runtime/context.js';
import { formatNumber } from '../../plugin/helpers/text.js';
import { duration, printable } from './format.js';

const LABELS = {
  debug: ['gray', 'debug: '],
  info: ['reset', ''],
  warn: ['yellow', 'warning: '],
  error: ['red', 'error: '],
} as const;

/** A run that takes fewer milliseconds shows no progress bar. */
const BAR_DELAY = 300;
const BAR_STYLE = {
  format: '{bar} {percentage}%  {status}',
  barsize: 24,
  clearOnComplete: true,
  linewrap: true,
};

/** Results go to standard output. Logs go to standard error: JSON when piped, else lines and a progress bar. */
export class Terminal implements Observer {
  private readonly isInteractive = process.stderr.isTTY;
  private readonly root: Logger;
  private logger: Logger;
  private bar: SingleBar | undefined;
  private work = { read: 0, expected: 0, since: 0 };

  constructor(private readonly flags: { json?: boolean; logLevel: string }) {
    const options = { level: flags.logLevel, timestamp: pino.stdTimeFunctions.isoTime };
    this.logger = this.root = pino(options, process.stderr);
  }

  /** Names the job in every log line from now on, and resets the progress. */
  begin(job: string): void {
    this.logger = this.root.child({ job });
    this.work = { read: 0, expected: 0, since: 0 };
  }

  readonly log = (
    level: keyof typeof LABELS,
    message: string,
    fields: Record<string, unknown> = {},
  ): void => {
    if (!this.isInteractive) this.logger[level](fields, message);
    else if (this.logger.isLevelEnabled(level)) {
      this.hideBar();
      const [color, label] = LABELS[level];
      const text = typeof fields.job === 'string' ? `${fields.job}: ${message}` : message;
      const prefix = process.stderr.hasColors() ? styleText(color, label) : label;
      process.stderr.write(`${prefix}${printable(text)}\n`);
    }
  };

  progress(read: number, expected: number): void {
    const { work } = this;
    work.since ||= performance.now();
    work.read += read;
    work.expected = Math.max(work.expected + expected, work.read);
    const elapsed = performance.now() - work.since;
    if (!this.isInteractive || elapsed < BAR_DELAY || work.read === 0) return;

    const rate = work.read / elapsed;
    const left = work.expected > work.read ? `, ${duration((work.expected - work.read) / rate)} left` : '';
    const status = `${formatNumber(work.read)} of ${formatNumber(work.expected)}, ${formatNumber(rate * 1000)}/s${left}`;
    if (!this.bar) {
      const library = createRequire(import.meta.url)('cli-progress') as typeof import('cli-progress');
      this.bar = new library.SingleBar(BAR_STYLE, library.Presets.shades_classic);
      this.bar.start(work.expected, work.read, { status });
    }
    this.bar.setTotal(work.expected);
    this.bar.update(work.read, { status });
  }

  /** Prints `value` with `--json`, and otherwise `text`. If the job prints rows, the text goes to standard error. */
  result(value: object, text: string, { printsRows = false } = {}): void {
    this.hideBar();
    const output = this.flags.json ? JSON.stringify(value) : printable(text);
    if (output) (printsRows && !this.flags.json ? process.stderr : process.stdout).write(`${output}\n`);
  }

  /** Prints the result of a command that has done its work on a job. */
  success(job: string, details: object, text: string): void {
    this.result({ job, status: 'succeeded', ...details }, text);
  }

  private hideBar(): void {
    this.bar?.stop();
    this.bar = undefined;
  }
}
