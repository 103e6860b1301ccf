// During translation, a placeholder stands for each variable. It is valid inside an SQL name, and a change of case does
// not alter it.

/** Unicode keeps these two characters for a program's own use. */
const PLACEHOLDER = /\uFDD0(\d+)\uFDD1/g;

export const NEEDS_VALUE = 'needs the value of its variable; pass it with -p';

export function placeholder(index: number): string {
  return `\uFDD0${index}\uFDD1`;
}

export function hasPlaceholder(text: string): boolean {
  return text.includes('\uFDD0');
}

export function replacePlaceholders(text: string, by: (index: number) => string | undefined): string {
  return text.replace(PLACEHOLDER, (whole, index: string) => by(Number(index)) ?? whole);
}

export function placeholdersIn(text: string): number[] {
  return [...text.matchAll(PLACEHOLDER)].map(([, index]) => Number(index));
}
