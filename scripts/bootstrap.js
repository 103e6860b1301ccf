// Makes a fresh clone ready: installs the packages that are missing, then builds.
// It runs before anything is installed, so it is plain JavaScript and imports only Node.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const root = new URL('..', import.meta.url);

function packagesIn(lockFile) {
  const file = new URL(lockFile, root);
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).packages : {};
}

function isInstalled() {
  // npm writes this list last, so an install that was cut short does not count.
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
}

/** Its output goes to standard error, which leaves standard output to the script that follows. */
function npm(command) {
  const { status } = spawnSync(`npm ${command}`, { cwd: root, shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (isInstalled()) npm('run --silent build');
else {
  console.error('Installing packages. This takes a few minutes if better-sqlite3 has to be compiled.');
  // This builds too, by the `prepare` script.
  npm('install --include=dev --no-audit --no-fund');
}
