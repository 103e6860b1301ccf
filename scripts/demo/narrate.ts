import assert from 'node:assert/strict';
import { styleText } from 'node:util';

const paint = (style: 'bold' | 'dim' | 'green', text: string): string =>
  process.stdout.isTTY ? styleText(style, text) : text;

export const count = (n: number): string => n.toLocaleString('en');

export function heading(text: string): void {
  console.log(`\n${paint('bold', text)}`);
}

export function say(text: string): void {
  console.log(text.trimEnd().replace(/^/gm, '   '));
}

export function showCommand(command: string): void {
  say(paint('dim', `$ ${command}`));
}

/** Prints a claim if it holds, and ends the demo if it does not. */
export function claim(holds: boolean, text: string): void {
  assert.ok(holds, `Not true: ${text}`);
  say(`${paint('green', '✓')} ${text}`);
}
