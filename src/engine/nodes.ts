import type { Issue } from '../job/issues.js';
import type { NodeSpec } from '../job/job.js';
import { resolveNode } from '../job/plugins.js';
import { fill, type Variables } from '../job/variables.js';
import { SyncError } from '../plugin/errors.js';
import type { Reader } from '../plugin/reader.js';
import type { Writer } from '../plugin/writer.js';

type NodeKind = 'reader' | 'writer';

/** The readers and writers of one thread. Each is made once and closed once, here. */
export class Nodes {
  private readonly made = new Map<string, Promise<Reader | Writer>>();

  constructor(private readonly variables: Variables) {}

  reader(spec: NodeSpec): Promise<Reader> {
    return this.get('reader', spec) as Promise<Reader>;
  }

  writer(spec: NodeSpec): Promise<Writer> {
    return this.get('writer', spec) as Promise<Writer>;
  }

  /** Never fails: by now the outcome is decided, and a connection that closes badly does not change it. */
  async close(): Promise<void> {
    await Promise.allSettled([...this.made.values()].map(async (node) => (await node).close()));
  }

  private get(kind: NodeKind, spec: NodeSpec): Promise<Reader | Writer> {
    const id = JSON.stringify([kind, spec]);
    const node = this.made.get(id) ?? this.make(kind, spec);
    this.made.set(id, node);
    return node;
  }

  private async make(kind: NodeKind, { settings, context }: NodeSpec): Promise<Reader | Writer> {
    const issues: Issue[] = [];
    const node = await resolveNode(kind, fill(settings, this.variables, issues, [kind]), issues);
    if (!node || issues.length > 0) {
      throw SyncError.refused(
        issues.map(({ path, message }) => `\`${path.join('.')}\` ${message}.`).join('\n'),
      );
    }
    return node.plugin.create(node.options, context);
  }
}
