// Two mistakes in the order service's client of the ledger. FLAW selects one.
export const flaws = {
  // The ledger gets no key, so it can't recognize a request that is sent again.
  "retry-without-key": (postDebit) => (key, customer, amount) => postDebit(null, customer, amount),

  // A timeout counts as a refusal, although the ledger may have applied the debit.
  "timeout-as-failure": (postDebit) => (key, customer, amount) =>
    postDebit(key, customer, amount).catch((error) => (error.name === "AbortError" ? false : Promise.reject(error))),
};
