import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Board } from '../schedule/status.js';
import { Counters } from './counters.js';
import { gaugesOf } from './gauges.js';
import type { Monitor } from './reports.js';

/** Gauges with the name of a counter, which `promtool check metrics` refuses. Each has a twin by type. */
const MISNAMED = ['handles', 'requests', 'resources'].map((name) => `nodejs_active_${name}_total`);

export class Metrics {
  readonly contentType = Registry.PROMETHEUS_CONTENT_TYPE;
  private readonly counters = new Counters();
  private readonly ofProcess = new Registry();

  constructor(
    private readonly board: Board,
    private readonly monitor: Monitor,
  ) {
    collectDefaultMetrics({ register: this.ofProcess });
    for (const name of MISNAMED) this.ofProcess.removeSingleMetric(name);
    board.onRun((result) => {
      this.counters.count(result);
    });
  }

  async scrape(): Promise<string> {
    const overview = await this.monitor.overview();
    this.counters.keepOnly(overview.jobs.map(({ job }) => job));
    return Registry.merge([gaugesOf(overview), this.counters.registry, this.ofProcess]).metrics();
  }
}
