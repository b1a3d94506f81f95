// Two common mistakes. FLAW=name replaces one function of server.js.
export const flaws = {
  // The index isn't unique, so only the lookup before the insert detects a duplicate.
  "check-then-insert": {
    createIndexes: (collection) => collection.createIndex({ key: 1 }),
  },

  // Every error of the commit counts as a failed payment, even one with the label UnknownTransactionCommitResult.
  "unknown-commit": {
    async runTransaction(session, runCommands) {
      session.startTransaction();
      await runCommands();
      await session.commitTransaction().catch(() => {
        throw Object.assign(new Error("the payment failed, and the account wasn't debited"), { status: 402 });
      });
    },
  },
};
