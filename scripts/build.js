// Builds dist/. Our modules are joined into a few chunks, since loading them one by one took much of an idle run.
// Packages stay outside, and what is imported lazily stays lazy.
import { chmodSync, cpSync, rmSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { build } from 'rolldown';

const external = (id) => !id.startsWith('.') && !isAbsolute(id);

rmSync('dist', { recursive: true, force: true });

await build({
  // All chunks share one folder, so `worker.js`, `runner-main.js` and `page/` are beside whichever asks for them.
  input: {
    cli: 'src/cli/main.ts',
    index: 'src/index.ts',
    plugin: 'src/plugin/index.ts',
    'resolve-hook': 'src/job/resolve-hook.ts',
    worker: 'src/engine/threads/worker.ts',
    'runner-main': 'src/schedule/runner-main.ts',
  },
  platform: 'node',
  external,
  output: { dir: 'dist' },
});
chmodSync('dist/cli.js', 0o755);

// Apart, since Temporal's sandbox takes none of Node's modules, which a shared chunk might import.
await build({
  input: { 'temporal-workflow': 'src/engine/temporal/workflow.ts' },
  external,
  output: { dir: 'dist' },
});

await build({ input: 'src/web/page/main.ts', output: { dir: 'dist/page' } });
cpSync('src/web/page', 'dist/page', { recursive: true, filter: (path) => !/\.(ts|json)$/.test(path) });
