//! The host loop that every Rust test uses.

use leasehold::{Action, Address, Completion, Engine, LinkId, Millis};

/// Drives one engine. A test supplies the clock, the transport and the completion handler, and
/// passes incoming data to the engine's `handle_*` methods.
pub(crate) trait Host {
    fn engine(&mut self) -> &mut Engine;
    fn now(&self) -> Millis;
    fn dial(&mut self, link: LinkId, address: Address);
    fn send(&mut self, link: LinkId, bytes: Vec<u8>);
    fn close(&mut self, link: LinkId);
    fn handle_completion(&mut self, completion: Completion);

    /// Runs one turn and drains its output, discarding events. Returns whether the turn produced an
    /// action or a completion.
    fn run_turn(&mut self) -> bool {
        let now = self.now();
        self.engine().turn(now);
        let mut has_output = false;
        while let Some(action) = self.engine().poll_action() {
            has_output = true;
            match action {
                Action::Dial { link, address, .. } => self.dial(link, address),
                Action::Send { link, bytes } => self.send(link, bytes),
                Action::Close { link } => self.close(link),
            }
        }
        while let Some(completion) = self.engine().poll_completion() {
            has_output = true;
            self.handle_completion(completion);
        }
        while self.engine().poll_event().is_some() {}
        has_output
    }

    /// When the engine needs its next turn if no input arrives.
    fn get_next_turn_time(&mut self) -> Option<Millis> {
        if self.engine().load().backlog { Some(self.now()) } else { self.engine().poll_timeout() }
    }

    fn is_turn_due(&mut self) -> bool {
        self.get_next_turn_time().is_some_and(|time| time <= self.now())
    }
}
