// A hook in Node's module loader. It runs in a thread of its own, and so shares nothing with the rest.
import type { ResolveHook } from 'node:module';

export const resolve: ResolveHook = (specifier, context, next) => {
  // A plugin always gets the running Tidemark's API, so Tidemark need not be installed beside it.
  if (specifier === 'tidemark/plugin') return next(specifier, { ...context, parentURL: import.meta.url });
  if (!specifier.startsWith('tidemark-package:')) return next(specifier, context);
  // Node 20 has no other way to find a package as an `import` in another folder would.
  const { searchParams } = new URL(specifier);
  return next(searchParams.get('name')!, { ...context, parentURL: searchParams.get('from')! });
};
