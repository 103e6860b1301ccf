// Finds what a JavaScript module loads, from its text alone.

/** Comments, regular expressions and strings. One pattern matches them all, so that a quote or slash within one starts no other. */
const TOKEN = new RegExp(
  [
    /\/\/.*|\/\*[^]*?\*\//,
    /(?<=(?:[=(,:;!&|?{[]|\breturn)\s{0,8})\/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\[\n])+\//,
    /'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|`(?:\\[^]|[^`\\])*`/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

// These patterns run on code in which each string has been replaced by its index, in quotes.
const MODULE =
  /(?<![\w$.])(?:(?:from|import)\s*'(\d+)'|(?:import|require|require\.resolve)\s*\(\s*'(\d+)'\s*[,)])/g;
const COMPUTED = /(?<![\w$.])(?:import|require)\s*\((?!\s*'\d+'\s*[,)])/g;
const ASSET =
  /\bURL\s*\(\s*'(\d+)'\s*,\s*import\.meta\.url|(?:__dirname|import\.meta\.dirname)((?:\s*,\s*'\d+')+)\s*\)/g;

export interface Imports {
  /** Specifiers. */
  modules: string[];
  /** Paths that the module builds from its own path. */
  assets: string[];
  /** The lines that load something whose name is known only when they run. */
  computed: number[];
}

export function findImports(source: string): Imports {
  const texts: string[] = [];
  const code = source.replace(TOKEN, (token) => {
    const lines = token.replace(/[^\n]/g, '');
    if (token.startsWith('/')) return ` ${lines}`;
    return /^`[^]*\$\{/.test(token) ? `_${lines}` : `'${texts.push(token.slice(1, -1)) - 1}'${lines}`;
  });
  const named = (pattern: RegExp): string[] =>
    [...code.matchAll(pattern)].map(([, one, other]) =>
      [...(one ?? other)!.matchAll(/\d+/g)].map(([index]) => texts[Number(index)]).join('/'),
    );
  return {
    modules: named(MODULE),
    assets: named(ASSET),
    computed: [...code.matchAll(COMPUTED)].map(({ index }) => code.slice(0, index).split('\n').length),
  };
}
