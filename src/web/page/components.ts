// What the overview and a job's page both show.
import type { Health, JobReport, StreamReport } from '../api.js';
import { type Child, h, svg } from './dom.js';
import { formatLocalTime, formatNumber, formatSpan, pluralize, secondsSince } from './format.js';

export type Tone = 'bad' | 'warn' | 'quiet' | 'busy' | 'good';

/** Each health has a word and an icon, so that it can be told without colour. The icons are paths on a grid of 16. */
export const HEALTH_STYLES: Record<Health, { label: string; tone: Tone; icon: string }> = {
  unreadable: { label: 'State unreadable', tone: 'bad', icon: 'M5.5 6a2.5 2.5 0 1 1 2.5 2.5v1M8 12.5v0' },
  failing: { label: 'Failing', tone: 'bad', icon: 'M4.5 4.5l7 7m0-7l-7 7' },
  late: { label: 'Late', tone: 'warn', icon: 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5.5V8l2 1' },
  warning: { label: 'Warning', tone: 'warn', icon: 'M8 3.5v5.5M8 12.5v0' },
  paused: { label: 'Paused', tone: 'quiet', icon: 'M6 4v8M10 4v8' },
  new: { label: 'Not synced yet', tone: 'quiet', icon: 'M4 8h8' },
  running: { label: 'Running', tone: 'busy', icon: 'M5.5 4l6.5 4-6.5 4z' },
  healthy: { label: 'Healthy', tone: 'good', icon: 'M3.5 8.5l3 3 6-7' },
};

export function icon(health: Health): Element {
  const path = svg('path', { d: HEALTH_STYLES[health].icon });
  return svg('svg', { class: 'icon', viewBox: '0 0 16 16', 'aria-hidden': 'true' }, path);
}

export function badge(health: Health, text = HEALTH_STYLES[health].label): Element {
  return h('span', { class: `badge ${HEALTH_STYLES[health].tone}` }, icon(health), text);
}

export function time(iso: string, text = formatLocalTime(iso)): Element {
  return h('time', { datetime: iso, title: iso }, text);
}

export function ago(iso: string, now: number): Element {
  return time(iso, `${formatSpan(secondsSince(iso, now))} ago`);
}

/** A label, its value, and a remark beneath. */
export function fact(label: string, value: Child, remark?: Child): Element {
  const description = h('dd', {}, value, remark && h('small', {}, remark));
  return h('div', { class: 'fact' }, h('dt', {}, label), description);
}

export function freshness({ syncedThrough, streams, health }: JobReport, now: number): Element {
  const label = 'Synced through';
  if (syncedThrough === null) return fact(label, health === 'unreadable' ? 'unknown' : 'never');
  const live = streams.filter((each) => !each.retired).length;
  return fact(label, ago(syncedThrough, now), live > 1 ? `oldest of ${live} streams` : time(syncedThrough));
}

export function verification({ verifiedThrough, streams, health }: JobReport, now: number): Element {
  const label = 'Verified through';
  if (health === 'unreadable') return fact(label, 'unknown');
  const live = streams.filter((each) => !each.retired);
  if (verifiedThrough !== null) {
    const remark = live.length > 1 ? `oldest of ${live.length} streams` : time(verifiedThrough);
    return fact(label, ago(verifiedThrough, now), remark);
  }
  const verified = live.filter((each) => each.verifiedThrough !== null).length;
  if (verified > 0) return fact(label, 'in part', `${verified} of ${live.length} streams`);
  return fact(label, live.some((each) => each.audited) ? 'never' : 'not audited');
}

export function nextRun({ paused, running, nextRun: next, schedule }: JobReport, now: number): Element {
  const label = 'Next run';
  const wait = -secondsSince(next, now);
  if (paused) return fact(label, paused.until === null ? 'on resume' : 'after the pause', schedule);
  if (wait > 0) return fact(label, time(next, `in ${formatSpan(Math.ceil(wait))}`), schedule);
  if (running) return fact(label, 'after this one', schedule);
  return fact(label, wait > -5 ? 'now' : time(next, `due ${formatSpan(-wait)} ago`), schedule);
}

/** A progress bar from the saved checkpoints. Its total is an estimate. */
export function progress(streams: StreamReport[], lead = ''): Child {
  const plans = streams.flatMap(({ unfinished }) => unfinished ?? []);
  if (plans.length === 0) return null;
  const read = plans.reduce((sum, plan) => sum + plan.read, 0);
  const total = plans.reduce((sum, plan) => sum + plan.left, read);
  return h(
    'div',
    { class: 'progress' },
    h('progress', { value: read, max: Math.max(total, 1), 'aria-label': 'Documents read' }),
    h('span', {}, `${lead}${formatNumber(read)} of about ${pluralize(total, 'document')}`),
  );
}

/** A shorter run shows no progress bar, because the bar would only make the page jump. */
const BRIEF_RUN_SECONDS = 2;

export function activity({ running, streams }: JobReport, now: number): Child {
  const begun = streams.filter(({ unfinished }) => unfinished?.read && unfinished.left);
  if (!running) return progress(begun, 'Stopped at ');
  const seconds = secondsSince(running.since, now);
  return seconds > BRIEF_RUN_SECONDS && progress(streams, `Running for ${formatSpan(seconds)}: `);
}

export function note(tone: Tone, ...text: Child[]): Element {
  return h('p', { class: `note ${tone}` }, text);
}

/** Why the job is not simply healthy. */
export function notes({ health, reason, notices, paused, failures }: JobReport): Child {
  const { tone } = HEALTH_STYLES[health];
  const lead = paused
    ? ['Paused since ', time(paused.since), paused.until !== null && [', until ', time(paused.until)], '. ']
    : failures > 1 && `${failures} runs in a row have failed. `;
  return [
    (paused ?? reason) !== null && note(tone, lead && h('strong', {}, lead), h('span', {}, reason)),
    notices.map((notice) => note('warn', notice)),
  ];
}
