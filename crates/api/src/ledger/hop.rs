//! Where a call's blocking work runs: on tokio's blocking pool, unless the caller's thread may block.

use crate::{Error, Result};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use tokio::runtime::Handle;

thread_local! {
    static MAY_BLOCK: Cell<bool> = const { Cell::new(false) };
}

/// Does the work of the ledger's `calls` on this thread, which spares two switches of thread for
/// each. The thread must not be one that runs tasks.
pub fn in_place<T>(runtime: &Handle, calls: impl Future<Output = T>) -> T {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            MAY_BLOCK.set(self.0);
        }
    }

    let _for_this_call = (runtime.enter(), Restore(MAY_BLOCK.replace(true)));
    pollster::block_on(calls)
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if MAY_BLOCK.get() {
        return catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Error::CutShort));
    }
    let (span, subscriber) = (tracing::Span::current(), tracing::dispatcher::get_default(Clone::clone));
    let traced = move || tracing::dispatcher::with_default(&subscriber, || span.in_scope(work));
    tokio::task::spawn_blocking(traced).await.unwrap_or(Err(Error::CutShort))
}

/// Drops a value whose drop may block, without holding up the runtime.
pub(super) fn drop_blocking(value: impl Send + 'static) {
    if let (Ok(runtime), false) = (Handle::try_current(), MAY_BLOCK.get()) {
        runtime.spawn_blocking(move || drop(value));
    }
}
