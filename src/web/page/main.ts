import type { JobDetail, Overview } from '../api.js';
import { HEALTH_STYLES, note } from './components.js';
import { type Child, patch } from './dom.js';
import { formatLocalTime, ZONE } from './format.js';
import { jobPage, missingJobPage } from './job.js';
import { headline, overviewPage } from './overview.js';
import { Poller } from './poller.js';

interface View {
  poller: Poller<Overview | JobDetail>;
  title(): string | undefined;
  content(): Child;
}

const main = document.querySelector('main')!;
const element = (id: string): Element => document.getElementById(id)!;

function overviewView(): View {
  const poller = new Poller<Overview>('api/jobs', render);
  return {
    poller,
    title: () => (poller.data ? headline(poller.data).text : undefined),
    content: () => poller.data && overviewPage(poller.data, poller.now(), poller.error === undefined),
  };
}

function jobView(name: string): View {
  const poller = new Poller<JobDetail>(`api/jobs/${encodeURIComponent(name)}`, render);
  return {
    poller,
    title: () => (poller.data ? `${name}: ${HEALTH_STYLES[poller.data.health].label}` : name),
    content: () =>
      poller.data === null ? missingJobPage(name) : poller.data && jobPage(poller.data, poller.now()),
  };
}

function viewForLocation(): View {
  const name = new URLSearchParams(location.hash.slice(1)).get('job');
  return name ? jobView(name) : overviewView();
}

function alertText({ error, data }: View['poller']): string | undefined {
  if (error !== undefined)
    return `${error}${data ? ` What you see is from ${formatLocalTime(data.now)}.` : ''} Trying again.`;
  return data?.alive === false ? 'The scheduler is stuck or shutting down, and starts no runs.' : undefined;
}

function render(): void {
  const { poller } = view;
  const isLost = poller.error !== undefined;
  const alert = alertText(poller);
  document.title = [isLost ? 'Disconnected' : view.title(), 'Tidemark'].filter(Boolean).join(' · ');
  document.body.classList.toggle('lost', isLost);
  patch(element('pulse'), isLost ? 'Disconnected' : 'Live');
  patch(element('alert'), alert && note('bad', alert));
  patch(main, view.content());
}

let view = viewForLocation();
addEventListener('hashchange', () => {
  view.poller.stop();
  view = viewForLocation();
  render();
  main.focus({ preventScroll: true });
});
// Ages keep growing between answers, and without any.
setInterval(render, 1000);
patch(element('zone'), `Times are in ${ZONE}.`);
