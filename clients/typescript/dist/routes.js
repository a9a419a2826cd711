// What each route takes and gives, read off the generated types.
export {};
