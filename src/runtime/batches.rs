//! Gathers the requests of the threads that work on several agents, so that one call to a runtime serves them all.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::error::{Error, Result};
use crate::process::locked;

/// How long a request waits for threads that are busy with something else, such as a slow remote.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The requests of one run. A batch starts once no thread is left that could add to it.
#[derive(Default)]
pub struct CallBatches {
    state: Mutex<BatchState>,
    changed: Condvar,
}

#[derive(Default)]
struct BatchState {
    threads: usize,
    unfinished_items: usize,
    /// The threads that wait for an answer, or for another process.
    idle_threads: usize,
    next_ticket: u64,
    queue: Vec<QueuedRequest>,
    answers: HashMap<u64, Result<Value>>,
}

struct QueuedRequest {
    ticket: u64,
    runtime: String,
    request: Value,
}

impl CallBatches {
    /// Notes that this many threads begin to work through this many items.
    pub fn begin(&self, threads: usize, items: usize) {
        self.update(|state| (state.threads, state.unfinished_items) = (threads, items));
    }

    pub fn finished_one(&self) {
        self.update(|state| state.unfinished_items = state.unfinished_items.saturating_sub(1));
    }

    /// Runs `wait` without holding up a batch. The process that it waits for may be waiting for one of ours.
    pub fn while_idle<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.update(|state| state.idle_threads += 1);
        let result = wait();
        self.update(|state| state.idle_threads -= 1);
        result
    }

    /// Returns the answer to one request. One of the threads runs its `call` for all requests to that runtime.
    pub fn ask(
        &self,
        runtime: &str,
        request: Value,
        call: impl FnOnce(&[Value]) -> Vec<Result<Value>>,
    ) -> Result<Value> {
        let deadline = Instant::now() + LONGEST_WAIT;
        let mut state = locked(&self.state);
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.idle_threads += 1;
        state.queue.push(QueuedRequest {
            ticket,
            runtime: runtime.to_owned(),
            request,
        });
        self.changed.notify_all();
        loop {
            if let Some(answer) = state.answers.remove(&ticket) {
                return answer;
            }
            let is_queued = state.queue.iter().any(|it| it.ticket == ticket);
            let is_complete = state.idle_threads >= state.threads.min(state.unfinished_items);
            let time_left = deadline.saturating_duration_since(Instant::now());
            if is_queued && (is_complete || time_left.is_zero()) {
                break;
            }
            let limit = if is_queued { time_left } else { LONGEST_WAIT };
            let woken = self.changed.wait_timeout(state, limit);
            (state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }
        let batch = state.queue.extract_if(.., |it| it.runtime == runtime);
        let (tickets, requests): (Vec<_>, Vec<_>) = batch.map(|it| (it.ticket, it.request)).unzip();
        drop(state);

        let unanswered = || Err(Error::new(format!("{runtime} gave no answer")));
        let mut answers = call(&requests).into_iter();
        let mut own = None;
        self.update(|state| {
            state.idle_threads -= tickets.len();
            for ticket in tickets {
                let answer = answers.next().unwrap_or_else(unanswered);
                state.answers.insert(ticket, answer);
            }
            own = state.answers.remove(&ticket);
        });
        own.unwrap_or_else(unanswered)
    }

    fn update(&self, change: impl FnOnce(&mut BatchState)) {
        change(&mut locked(&self.state));
        self.changed.notify_all();
    }
}
