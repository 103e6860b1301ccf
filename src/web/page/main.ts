import type { JobDetail, Overview } from '../api.js';
import { type Child, patch } from './dom.js';
import { Feed } from './poller.js';
import { localTime, ZONE } from './format.js';
import { jobPage, missingJobPage } from './job.js';
import { headline, overviewPage } from './overview.js';
import { LOOKS, note } from './components.js';

interface View {
  feed: Feed<Overview | JobDetail>;
  title(): string | undefined;
  content(): Child;
}

const main = document.querySelector('main')!;
const element = (id: string): Element => document.getElementById(id)!;

function overviewView(): View {
  const feed = new Feed<Overview>('api/jobs', render);
  return {
    feed,
    title: () => (feed.data ? headline(feed.data).text : undefined),
    content: () => feed.data && overviewPage(feed.data, feed.now(), feed.trouble === undefined),
  };
}

function jobView(name: string): View {
  const feed = new Feed<JobDetail>(`api/jobs/${encodeURIComponent(name)}`, render);
  return {
    feed,
    title: () => (feed.data ? `${name}: ${LOOKS[feed.data.health].label}` : name),
    content: () => (feed.data === null ? missingJobPage(name) : feed.data && jobPage(feed.data, feed.now())),
  };
}

function viewOfLocation(): View {
  const name = new URLSearchParams(location.hash.slice(1)).get('job');
  return name ? jobView(name) : overviewView();
}

function alertText({ trouble, data }: View['feed']): string | undefined {
  if (trouble !== undefined)
    return `${trouble}${data ? ` What you see is from ${localTime(data.now)}.` : ''} Trying again.`;
  return data?.alive === false ? 'The scheduler is stuck or shutting down, and starts no runs.' : undefined;
}

function render(): void {
  const { feed } = view;
  const isLost = feed.trouble !== undefined;
  const alert = alertText(feed);
  document.title = [isLost ? 'Disconnected' : view.title(), 'Tidemark'].filter(Boolean).join(' · ');
  document.body.classList.toggle('lost', isLost);
  patch(element('pulse'), isLost ? 'Disconnected' : 'Live');
  patch(element('alert'), alert && note('bad', alert));
  patch(main, view.content());
}

let view = viewOfLocation();
addEventListener('hashchange', () => {
  view.feed.stop();
  view = viewOfLocation();
  render();
  main.focus({ preventScroll: true });
});
// Ages keep growing between answers, and without any.
setInterval(render, 1000);
patch(element('zone'), `Times are in ${ZONE}.`);
