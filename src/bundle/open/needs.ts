import { dirname } from 'node:path';
import { packageFolder } from '../../job/plugins/external.js';
import { ownPackage, readPackage } from '../../job/plugins/package-json.js';
import { type NodeKind, PLUGINS } from '../../job/plugins/registry.js';
import { SyncError } from '../../plugin/errors.js';
import { formatList } from '../../plugin/helpers/text.js';
import type { Bundle } from './open.js';

/** Refuses a bundle whose plugins or packages are not here. Returns warnings about those that are. */
export function checkNeeds({ file, manifest, definition }: Bundle): string[] {
  const unknown = manifest.plugins.filter(
    ({ kind, use }) => !(Object.hasOwn(PLUGINS, kind) && Object.hasOwn(PLUGINS[kind as NodeKind], use)),
  );
  if (unknown.length > 0)
    throw SyncError.refused(
      `${file} needs ${formatList(unknown.map(({ kind, use }) => `the ${kind} ${use}`))}, which Tidemark ${ownPackage().version} lacks.`,
      `Install Tidemark ${manifest.tidemark}, which made it, or make the bundle with --standalone.`,
    );
  // Its packages are among its files, which have been checked.
  if (manifest.platform) return [];

  const packages = manifest.packages.map(({ name, version }) => {
    const folder = packageFolder(name, definition.code);
    return { name, version, found: folder && readPackage(folder).version };
  });
  const missing = packages.filter(({ found }) => found === undefined);
  if (missing.length > 0)
    throw SyncError.refused(
      `${file} needs npm packages that are not installed: ${formatList(missing.map(({ name }) => name))}.`,
      `Run \`npm install ${missing.map(({ name, version }) => `${name}@${version}`).join(' ')}\` in ${dirname(file)}, or make the bundle with --standalone.`,
    );
  return packages
    .filter(({ version, found }) => found !== version)
    .map(
      ({ name, version, found }) =>
        `The bundle was made with ${name} ${version}, and ${found!} is installed.`,
    );
}
