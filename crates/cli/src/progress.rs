//! Bars and spinners, for work that takes a while.

use std::time::Duration;
use whodid::Progress;

/// Shows a bar on a terminal once work has taken a second.
pub fn of_views() -> impl Fn(Progress) + Send + Sync + 'static {
    let (shown, first) = (std::sync::OnceLock::new(), std::sync::OnceLock::new());
    move |progress| {
        if first.get_or_init(std::time::Instant::now).elapsed().as_secs() >= 1 {
            let bar: &indicatif::ProgressBar = shown.get_or_init(|| bar("building views"));
            bar.set_length(progress.total.0);
            bar.set_position(progress.done.0.max(bar.position()));
            if progress.done >= progress.total {
                bar.finish_and_clear();
            }
        }
    }
}

pub fn bar(what: &'static str) -> indicatif::ProgressBar {
    let style =
        indicatif::ProgressStyle::with_template("{msg} {wide_bar} {percent}%").expect("a valid template");
    indicatif::ProgressBar::no_length().with_style(style).with_message(what)
}

/// Shows a spinner on a terminal once `work` has taken a second.
pub async fn spinning<T>(what: &'static str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
        return done;
    }
    let spinner = indicatif::ProgressBar::new_spinner().with_message(what);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let done = work.await;
    spinner.finish_and_clear();
    done
}
