// What of a job's surroundings goes into its bundle, and what is said of the rest.
import { existsSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { type Issue, jobError } from '../../job/issues.js';
import { leavesOf } from '../../job/json-tree.js';
import { isPath, packageOf } from '../../job/plugins/external.js';
import { isBuiltIn } from '../../job/plugins/registry.js';
import { directoryOf } from '../../job/file/location.js';
import type { Path } from '../../job/file/native.js';
import { ask, STAND_IN, withStandIns } from '../../job/plugins/stand-ins.js';
import type { Variables } from '../../job/variables.js';
import type { LocalFiles } from './local-files.js';
import type { Source } from './source.js';
import type { Use } from './used-plugins.js';

const keyOf = (path: Path): string => `\`${path.map(String).join('.')}\``;

/** Data, certificates and programs. Only keys are named, since an option may hold a variable's value. */
function leftOut(
  { at, plugin, given }: Use,
  named: string[],
  directory: string,
  variables: Variables,
): string[] {
  const leaves = leavesOf(withStandIns(given, variables), at).filter(({ text }) => !named.includes(text));
  return leaves.flatMap(({ path, text }) => {
    const key = path.slice(at.length);
    if (key.join() === 'command,0') return `${keyOf(path)} names a program, which must be on PATH there.`;
    // A URL names its certificates in parameters.
    const paths = [
      text,
      ...[...text.matchAll(/[?&]\w*(?:file|cert|key|ca)=([^&]+)/gi)].map(([, each]) => each!),
    ];
    const isPathKey = key[0] === 'tls' || (plugin.isLocal === true && key[0] === 'path');
    const exists = paths.some((each) => /\w[./]\w/.test(each) && existsSync(resolve(directory, each)));
    return isPathKey || exists || paths.length > 1
      ? `${keyOf(path)} names a file, which is not packed. A relative path starts at the bundle.`
      : [];
  });
}

/** Adds the files and packages of the job's plugins to `local`. Returns notes on what it leaves out. */
export function gather(
  local: LocalFiles,
  source: Source,
  uses: readonly Use[],
  variables: Variables,
): string[] {
  const { code, layers, header } = source;
  const notes: string[] = [];
  const issues: Issue[] = [];
  for (const use of uses) {
    const name = isBuiltIn(use.use) ? undefined : packageOf(use.use);
    if (name !== undefined) local.need(name, code);
    const files = ask(use.plugin, 'files', withStandIns(use.given, variables));
    if (!files || files.some((file) => file.includes(STAND_IN))) {
      issues.push({
        path: use.at,
        message: 'needs its variables to name its files; export them, or pass them with -p',
      });
      continue;
    }
    for (const file of isPath(use.use) ? [use.use, ...files] : files) {
      if (isAbsolute(file))
        notes.push(`${keyOf(use.at)} names ${file}, which is not packed, since its path is absolute.`);
      else if (existsSync(resolve(code, file))) local.add(resolve(code, file));
      else notes.push(`${keyOf(use.at)} names ${file}, which is not packed, since there is no such file.`);
    }
    notes.push(...leftOut(use, files, directoryOf(header.file), variables));
  }
  if (issues.length > 0) throw jobError(issues, layers);
  return notes;
}
