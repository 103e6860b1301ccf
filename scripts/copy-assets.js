// Puts the status page's HTML, CSS and icon beside its compiled scripts.
import { cpSync } from 'node:fs';

cpSync(new URL('../src/web/page', import.meta.url), new URL('../dist/src/web/page', import.meta.url), {
  recursive: true,
  filter: (path) => !/\.(ts|json)$/.test(path),
});
