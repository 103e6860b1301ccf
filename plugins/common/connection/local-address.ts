/** The address of a source or a destination that is on no server. It names no host, so that a job's folder can move. */
export const LOCAL_ADDRESS = 'this machine';
