import { option } from '../../plugin/options.js';

export const positive = option.duration.refine((value) => value > 0, 'must be longer than 0');

/** A timer cannot wait longer than 24 days. */
export const wait = positive.refine((value) => value <= 7 * 86_400_000, 'must be at most 7d');
