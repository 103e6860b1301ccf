import type { JobDetail, Overview } from '../api.js';
import { HEALTH_STYLES, note } from './components.js';
import { type Child, patch } from './dom.js';
import { formatLocalTime, ZONE } from './format.js';
import { jobPage, missingJobPage } from './job.js';
import { headline, overviewPage } from './overview.js';
import { Poller } from './poller.js';

type Answer = Overview | JobDetail;

const main = document.querySelector('main')!;
const element = (id: string): Element => document.getElementById(id)!;

/** Starts to poll for the job that the address names after its `#`. Without a job, the page shows the overview. */
function openView(): { job: string | null; poller: Poller<Answer> } {
  const job = new URLSearchParams(location.hash.slice(1)).get('job');
  return { job, poller: new Poller(job ? `api/jobs/${encodeURIComponent(job)}` : 'api/jobs', render) };
}

function buildPage(job: string | null, poller: Poller<Answer>): { title: string | null; content: Child } {
  const { data, error } = poller;
  if (!data) return { title: job, content: job && data === null && missingJobPage(job) };
  if ('jobs' in data)
    return { title: headline(data).text, content: overviewPage(data, poller.now(), error === undefined) };
  return { title: `${data.job}: ${HEALTH_STYLES[data.health].label}`, content: jobPage(data, poller.now()) };
}

function alertText({ error, data }: Poller<Answer>): string | undefined {
  if (error !== undefined)
    return `${error}${data ? ` What you see is from ${formatLocalTime(data.now)}.` : ''} Trying again.`;
  return data?.alive === false ? 'The scheduler is stuck or shutting down, and starts no runs.' : undefined;
}

function render(): void {
  const { job, poller } = view;
  const { title, content } = buildPage(job, poller);
  const isLost = poller.error !== undefined;
  const alert = alertText(poller);
  document.title = [isLost ? 'Disconnected' : title, 'Tidemark'].filter(Boolean).join(' · ');
  document.body.classList.toggle('lost', isLost);
  patch(element('pulse'), isLost ? 'Disconnected' : 'Live');
  patch(element('alert'), alert && note('bad', alert));
  patch(main, content);
}

let view = openView();
addEventListener('hashchange', () => {
  view.poller.stop();
  view = openView();
  render();
  main.focus({ preventScroll: true });
});
// Ages keep growing between answers, and without any.
setInterval(render, 1000);
patch(element('zone'), `Times are in ${ZONE}.`);
