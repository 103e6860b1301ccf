import type { Register } from '../../command.js';

export const erase: Register = (parent) => {
  parent.command('erase').description("remove documents' values from all that the job has written");
};
