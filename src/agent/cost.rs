//! Keeps a run's cost down: the limit, and the cheap model.

use anyhow::{Result, ensure};

use super::{Agent, setup};
use crate::{
    event::{Event, Frontend, Usage, human_dollars},
    interrupt,
    session::Record,
};

impl Agent {
    pub(super) fn add_usage(&mut self, usage: Usage) {
        self.usage += usage;
        self.run_dollars += usage.dollars + usage.guessed_dollars;
        self.session.record(Record::Spent(usage.untimed()));
    }

    /// Before each request, so a run can pass its limit by the cost of one reply.
    pub(super) fn check_cost(&self) -> Result<()> {
        let traits = self.provider.traits();
        let Some(most) = self.permissions.policy.max_cost.filter(|_| !traits.is_free()) else {
            return Ok(());
        };
        ensure!(
            traits.price.is_some(),
            "the price of {} is unknown, so --max-cost cannot be kept; give it a price in the settings",
            traits.name
        );
        ensure!(
            self.run_dollars < most,
            "stopped: this run has cost {}, and --max-cost is {}; to go on, run again with --continue",
            human_dollars(self.run_dollars),
            human_dollars(most)
        );
        Ok(())
    }

    /// Has the cheap model do a chore, or the main one if there is none or it fails. The chore is told which.
    pub(super) fn delegate<T>(
        &mut self,
        front: &mut dyn Frontend,
        chore: impl Fn(&mut Self, bool, &mut dyn Frontend) -> Result<T>,
    ) -> Result<T> {
        if let Some(settings) = &self.at_launch.cheap() {
            let outcome = setup::connect_other(settings, front).and_then(|cheap| {
                let main = std::mem::replace(&mut self.provider, cheap);
                // A tool mode that was chosen is the main model's.
                let tool_mode = self.permissions.policy.tool_mode.take();
                self.provider.explore();
                let outcome = chore(self, true, front);
                (self.provider, self.permissions.policy.tool_mode) = (main, tool_mode);
                outcome
            });
            interrupt::check()?;
            match outcome {
                Ok(done) => return Ok(done),
                Err(error) => front
                    .show(Event::Warning(&format!("the main model stands in for the cheap one: {error:#}"))),
            }
        }
        self.provider.explore();
        chore(self, false, front)
    }
}
