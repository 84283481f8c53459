// Word that the page has changed what a session holds, for whatever lists it.
const listeners = [];

export const onChange = (listener) => listeners.push(listener);

export const announceChange = (session) => listeners.forEach((listener) => listener(session));
