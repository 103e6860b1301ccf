// Each transform is loaded alone, since some bring a large library.
import type { TransformPlugin } from '../../src/plugin/index.js';

type Load = () => Promise<TransformPlugin>;

export const filter: Load = async () => (await import('./filter.js')).filter;
export const route: Load = async () => (await import('./route.js')).route;
export const rename: Load = async () => (await import('./rename.js')).rename;
export const drop: Load = async () => (await import('./drop.js')).drop;
export const set: Load = async () => (await import('./set.js')).set;
export const select: Load = async () => (await import('./select.js')).select;
export const mask: Load = async () => (await import('./mask.js')).mask;
export const hash: Load = async () => (await import('./hash.js')).hash;
export const script: Load = async () => (await import('./script/script.js')).script;
export const changed: Load = async () => (await import('./changed.js')).changed;
export const substring: Load = async () => (await import('./text/substring.js')).substring;
export const pad: Load = async () => (await import('./text/pad.js')).pad;
export const overwrite: Load = async () => (await import('./text/overwrite.js')).overwrite;
export const digest: Load = async () => (await import('./text/digest.js')).digest;
export const exclude: Load = async () => (await import('./text/exclude.js')).exclude;
