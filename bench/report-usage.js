// Preloaded into a measured process: at exit, writes its CPU time and peak memory to $BENCH_USAGE_FILE.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

const STATUS = '/proc/self/status';

// On Linux maxRSS starts at the size of the parent, so it would measure the benchmark too.
function peakKiB() {
  if (!existsSync(STATUS)) return process.resourceUsage().maxRSS;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, 'utf8'))[1]);
}

if (isMainThread) {
  process.on('exit', () => {
    const { user, system } = process.cpuUsage();
    const usage = { nodeCpu: (user + system) / 1e6, peakMB: (peakKiB() * 1024) / 1e6 };
    writeFileSync(process.env.BENCH_USAGE_FILE, JSON.stringify(usage));
  });
}
