import type { RunReport } from '../api.js';
import { time, type Tone } from './components.js';
import { type Child, h, svg } from './dom.js';
import { formatLocalTime, formatNumber, formatRunTime, pluralize } from './format.js';

export const RUN_TONES: Record<RunReport['status'], Tone> = {
  succeeded: 'good',
  running: 'busy',
  interrupted: 'quiet',
  cancelled: 'quiet',
  failed: 'bad',
  died: 'bad',
};

interface Measure {
  title: string;
  value(run: RunReport): number | null;
  format(value: number): string;
}

export const WRITTEN: Measure = {
  title: 'Documents written',
  value: (run) => run.written,
  format: formatNumber,
};
export const DURATION: Measure = { title: 'Duration', value: (run) => run.seconds, format: formatRunTime };

/** In percent of the height. A run that wrote nothing still shows. */
const LOWEST_BAR = 7;

function describe({ run, status, startedAt, written, seconds }: RunReport): string {
  const text = `Run ${run}, ${formatLocalTime(startedAt)}: ${status}`;
  if (written === null || seconds === null) return text;
  return `${text}, ${formatNumber(written)} written in ${formatRunTime(seconds)}`;
}

function highest(runs: RunReport[], measure: Measure): number {
  return Math.max(0, ...runs.map((run) => measure.value(run) ?? 0));
}

/** One bar for each run, the newest on the right. A failure is a column of full height, whatever it wrote. */
export function bars(runs: RunReport[], measure: Measure, slots: number): Element {
  const top = highest(runs, measure) || 1;
  const failed = runs.filter(({ status }) => RUN_TONES[status] === 'bad').length;
  const label = `${measure.title} in the last ${pluralize(runs.length, 'run')}, of which ${failed} failed`;
  const width = 100 / slots;
  const rectangles = runs.map((run, index) => {
    const tone = RUN_TONES[run.status];
    const height = tone === 'bad' ? 100 : Math.max(LOWEST_BAR, (100 * (measure.value(run) ?? 0)) / top);
    const corner = { x: `${100 - (index + 0.85) * width}%`, y: `${100 - height}%` };
    const size = { width: `${0.7 * width}%`, height: `${height}%` };
    const tooltip = svg('title', {}, describe(run));
    return svg('rect', { 'data-key': run.run, class: tone, rx: 1, ...corner, ...size }, tooltip);
  });
  return svg('svg', { class: 'bars', role: 'img', 'aria-label': label }, rectangles);
}

/** `bars` with a scale and the span of time. */
export function chart(runs: RunReport[], measure: Measure): Child {
  const [newest, oldest] = [runs[0], runs.at(-1)];
  if (!newest || !oldest) return null;
  return h(
    'figure',
    { class: 'card' },
    h('figcaption', {}, measure.title, h('small', {}, `up to ${measure.format(highest(runs, measure))}`)),
    bars(runs, measure, Math.max(runs.length, 20)),
    h('small', { class: 'axis' }, time(oldest.startedAt), ' to ', time(newest.startedAt)),
  );
}
