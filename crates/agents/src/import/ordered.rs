//! Runs jobs on several threads, and takes what they give as if one thread had run them in turn.

use std::sync::{Mutex, mpsc::sync_channel};
use std::thread;

/// More threads than this outrun the ledger's one writer, and each may hold a very long line.
const MAX_THREADS: usize = 4;
/// Memory is bounded by so many jobs that wait for their turn, each with so many items.
const JOBS_AHEAD: usize = 32;
const ITEMS_AHEAD: usize = 8;
/// The jobs that run together hold no more than so many bytes, unless one alone does.
const MAX_HELD: u64 = 64 << 20;

/// `work` gives a job's items to its second argument, which returns false once `take` has.
/// `holds` tells how many bytes a job keeps in memory while it runs.
pub(super) fn run<Job: Send, Item: Send>(
    jobs: Vec<Job>,
    holds: impl Fn(&Job) -> u64,
    work: impl Fn(Job, &dyn Fn(Item) -> bool) + Sync,
    take: impl FnMut(Item) -> bool,
) {
    let room = MAX_HELD / jobs.iter().map(holds).fold(1, u64::max);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = (room as usize).clamp(1, MAX_THREADS).min(cores).min(jobs.len());
    let (jobs, work) = (&Mutex::new(jobs.into_iter()), &work);
    let (queue, turns) = sync_channel(JOBS_AHEAD);
    thread::scope(move |scope| {
        for queue in std::iter::repeat_n(queue, threads) {
            // A job joins the queue under the lock, so the queue has the jobs' own order.
            let next = move || {
                let mut jobs = jobs.lock().ok()?;
                let (job, (items, turn)) = (jobs.next()?, sync_channel(ITEMS_AHEAD));
                queue.send(turn).ok().map(|()| (job, items))
            };
            scope.spawn(move || {
                give_way();
                while let Some((job, items)) = next() {
                    work(job, &|item| items.send(item).is_ok());
                }
            });
        }
        turns.into_iter().flatten().all(take);
    });
}

/// The taker's work can't be shared out, so it gets a core first. Only Linux has a priority for
/// each thread.
fn give_way() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

#[cfg(test)]
mod tests {
    fn first(wanted: usize, jobs: usize) -> Vec<(usize, usize)> {
        let mut taken = Vec::new();
        super::run(
            Vec::from_iter(0..jobs),
            |_| 0,
            |job, give| _ = (0..job % 30).all(|item| give((job, item))),
            |item| {
                taken.push(item);
                taken.len() < wanted
            },
        );
        taken
    }

    #[test]
    fn items_come_in_the_jobs_order_and_the_taker_can_stop_anywhere() {
        let all = Vec::from_iter((0..300).flat_map(|job| (0..job % 30).map(move |item| (job, item))));
        for wanted in [1, 9, 500, all.len()] {
            assert_eq!(first(wanted, 300), all[..wanted]);
        }
        assert_eq!(first(1, 0), []);
    }

    #[test]
    fn large_jobs_run_one_at_a_time() {
        let mut threads = std::collections::HashSet::new();
        let work = |(), give: &dyn Fn(_) -> bool| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            give(std::thread::current().id());
        };
        super::run(
            vec![(); 8],
            |()| super::MAX_HELD,
            work,
            |thread| {
                threads.insert(thread);
                true
            },
        );
        assert_eq!(threads.len(), 1);
    }
}
