// Tidemark itself, and the script that starts it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ownPackage } from '../../job/plugins/package-json.js';
import { type Platform, platformText } from '../platform.js';
import { contentsOf, dependenciesOf, layOut } from './packages.js';
import type { Budget, Content } from './files.js';

/** Above the job's files, so that they can import it. Its own packages are below it, out of their sight. */
const PLACE = 'node_modules/tidemark';

export const START = 'start.cjs';

/** With its production dependencies. The optional ones, which are large, stay out. */
export function runtimeFiles(budget: Budget): [string, Content][] {
  const own = ownPackage();
  const wanted = dependenciesOf({ ...own, optionalDependencies: {}, peerDependencies: {} }, PLACE);
  const folders = new Map([[`${PLACE}/dist`, join(own.folder, 'dist')], ...layOut(PLACE, wanted)]);
  const papers = ['package.json', 'LICENSE'].filter((name) => existsSync(join(own.folder, name)));
  return [
    ...papers.map((name): [string, Content] => [`${PLACE}/${name}`, budget.read(join(own.folder, name))]),
    ...contentsOf(folders, budget),
  ];
}

/** In old syntax, since a Node that cannot parse Tidemark must still be told why. Tidemark checks the rest. */
export function startScript(code: string, platform: Platform): Content {
  const script = `#!/usr/bin/env node
// Runs this bundle: node ${START} [COMMAND] [FLAGS]. The command is \`run\` unless another is named.
if (process.versions.modules !== '${platform.abi}') {
  console.error('This bundle holds native code for ${platformText(platform)}, and this is Node ' +
    process.versions.node + '. Use that Node, or make the bundle again with this one.');
  process.exit(2);
}
var cli = require('path').join(__dirname, '${code}/${PLACE}/dist/cli.js');
var args = process.argv.slice(2);
var words = /^(state|rejects)$/.test(args[0]) ? 2 : /^[a-z]/.test(args[0] || '') ? 1 : 0;
process.argv = [process.argv[0], cli].concat(words ? args.slice(0, words) : 'run', __dirname, args.slice(words));
new Function('url', 'return import(url)')(require('url').pathToFileURL(cli).href);
`;
  return { bytes: Buffer.from(script), executable: true };
}
