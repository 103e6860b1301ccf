import type { Health, JobReport, Overview } from '../api.js';
import { bars, WRITTEN } from './chart.js';
import {
  activity,
  badge,
  fact,
  freshness,
  HEALTH_STYLES,
  icon,
  nextRun,
  note,
  notes,
  verification,
} from './components.js';
import { type Child, h } from './dom.js';
import { formatSpan, pluralize } from './format.js';

const BARS = 30;
const UNKNOWN = { health: 'unreadable', text: 'Freshness is unknown' } as const;

const needsAttention = ({ health }: JobReport): boolean =>
  ['bad', 'warn'].includes(HEALTH_STYLES[health].tone);

/** The answer to "is the data fresh?". It says yes only if that holds for every job. */
export function headline({ jobs, problems }: Overview): { health: Health; text: string } {
  const [worst] = jobs;
  const someJobs = (count: number, one: string, many: string): string =>
    `${count} of ${pluralize(jobs.length, 'job')} ${count === 1 ? one : many}`;

  const troubled = jobs.filter(needsAttention).length;
  if (worst && needsAttention(worst))
    return { health: worst.health, text: `${someJobs(troubled, 'needs', 'need')} attention` };
  if (problems.length > 0)
    return { health: 'failing', text: `${pluralize(problems.length, 'job file')} cannot be used` };
  if (!worst) return { health: 'new', text: 'No job is scheduled' };
  const paused = jobs.filter((job) => job.paused).length;
  if (paused > 0) return { health: 'paused', text: `${someJobs(paused, 'is', 'are')} paused` };
  const unsynced = jobs.filter((job) => job.syncedThrough === null).length;
  if (unsynced > 0) return { health: 'new', text: `${someJobs(unsynced, 'has', 'have')} not synced yet` };
  return { health: 'healthy', text: 'All data is fresh' };
}

function countByHealth(jobs: JobReport[]): string {
  return Object.entries(HEALTH_STYLES)
    .flatMap(([health, { label }]) => {
      const count = jobs.filter((job) => job.health === health).length;
      return count > 0 ? `${count} ${label.toLowerCase()}` : [];
    })
    .join(' · ');
}

/** Shows the newest watermark of the job's streams, which tells whether changes still arrive. */
function watermark({ streams }: JobReport): Element {
  const live = streams.filter((each) => !each.retired && each.watermark !== null);
  const [newest] = live.sort((a, b) => (a.watermarkAge ?? Infinity) - (b.watermarkAge ?? Infinity));
  if (!newest) return fact('Watermark', 'none');
  const { watermarkAge, watermarkText } = newest;
  if (watermarkAge === null)
    return fact('Watermark', watermarkText, live.length > 1 && `of ${newest.stream}`);
  const remark = live.length > 1 ? `newest of ${live.length}` : watermarkText;
  return fact('Watermark', `${formatSpan(watermarkAge)} old`, remark);
}

function row(job: JobReport, now: number): Element {
  const link = h('a', { href: `#job=${encodeURIComponent(job.job)}` }, job.job);
  return h(
    'li',
    { 'data-key': job.job, class: `job card ${HEALTH_STYLES[job.health].tone}` },
    h('div', { class: 'name' }, h('h2', {}, link), badge(job.health)),
    h('dl', {}, freshness(job, now), verification(job, now), watermark(job), nextRun(job, now)),
    bars(job.runs, WRITTEN, BARS),
    activity(job, now),
    notes(job),
  );
}

export function overviewPage(overview: Overview, now: number, isCurrent: boolean): Child {
  const { jobs, problems } = overview;
  const rows = jobs.map((job) => row(job, now));
  const { health, text } = isCurrent ? headline(overview) : UNKNOWN;
  return [
    h(
      'div',
      { class: `verdict ${HEALTH_STYLES[health].tone}` },
      icon(health),
      h('div', {}, h('h1', { 'aria-live': 'polite' }, text), h('p', {}, countByHealth(jobs))),
      h('small', { class: 'legend' }, 'Bars: documents written per run'),
    ),
    problems
      .filter(({ job }) => job === null)
      .map(({ file, message }) => note('bad', h('strong', {}, `${file} is not scheduled. `), message)),
    h('ul', { class: 'jobs' }, rows),
  ];
}
