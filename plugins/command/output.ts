import type { Readable } from 'node:stream';
import { type HookContext, pluralize } from '../../src/plugin/index.js';

const MOST_LINES = 200;
const LONGEST_LINE = 2000;

/** Passes a program's output to the log in bounded memory. No line is cut, since half a secret is not redacted. */
export class Output {
  /** For each pipe, the start of a line whose end has not come. */
  private readonly partial: string[];
  private lines = 0;
  private lastLine = '';
  private ended = false;

  constructor(
    pipes: Readable[],
    private readonly context: HookContext,
  ) {
    this.partial = pipes.map(() => '');
    for (const [index, pipe] of pipes.entries()) {
      pipe.setEncoding('utf8').on('data', (text: string) => {
        if (this.ended) return;
        const lines = (this.partial[index]! + text).split(/[\r\n]/);
        this.partial[index] = lines.pop()!.slice(0, LONGEST_LINE + 1);
        for (const line of lines) this.add(line);
      });
    }
  }

  /** Returns the last line. What comes later is dropped. */
  end(): string {
    for (const line of this.partial) this.add(line);
    this.ended = true;
    if (this.lines > MOST_LINES) this.context.log(`(${pluralize(this.lines - MOST_LINES, 'more line')})`);
    return this.lastLine;
  }

  private add(line: string): void {
    if (line.trim() === '') return;
    this.lastLine = line.length > LONGEST_LINE ? `(a line of over ${LONGEST_LINE} characters)` : line;
    if (++this.lines <= MOST_LINES) this.context.log(this.lastLine);
  }
}
