//! What a watch does after each failure, as a state machine with no I/O.

use std::time::Duration;

const FIRST_RETRY: Duration = Duration::from_millis(250);
/// Also how soon a new CRD or a new grant is noticed.
const SLOWEST_RETRY: Duration = Duration::from_secs(8);
/// Fewer failures in a row are routine: watches expire, and API servers restart.
const ROUTINE_FAILURES: u32 = 3;
/// The pauses up to this failure come to about eight seconds.
const THROTTLING_TOLERATED: u32 = 6;

#[derive(Default)]
pub struct Health {
    has_listed: bool,
    streak: Streak,
    /// Streams in a row that could not be held open. The lists between them do not end this count.
    early_ends: u32,
}

/// Failures with no success between them.
#[derive(Default)]
struct Streak {
    failures: u32,
    /// How many of the latest ones were for lack of rights.
    refusals: u32,

    is_logged: bool,
}

pub struct Reaction {
    pub pause: Duration,
    /// Whether the watch goes on from its resource version. Otherwise it lists again.
    pub resumes: bool,
    pub state: Known,
    /// True once per streak.
    pub warns: bool,
}

/// What the objects that a watch has brought are worth after a failure.
pub enum Known {
    Current,
    /// The server may have been restored since.
    Old,
    Nothing,
}

impl Health {
    /// A list is complete, or a stream has lasted. Says whether that ends a failure that was logged.
    pub fn succeed(&mut self, is_stream: bool) -> bool {
        self.has_listed = true;
        let early_ends = if is_stream { std::mem::take(&mut self.early_ends) } else { 0 };
        std::mem::take(&mut self.streak).is_logged || early_ends >= ROUTINE_FAILURES
    }

    /// A stream has failed although the server is there.
    pub fn end_early(&mut self) -> Reaction {
        self.early_ends += 1;
        let (pause, warns) = (pause_after(self.early_ends), self.early_ends == ROUTINE_FAILURES);
        Reaction { pause, resumes: false, state: Known::Current, warns }
    }

    /// `code` is the HTTP status, if the server answered.
    pub fn fail(&mut self, code: Option<u16>) -> Reaction {
        let streak = &mut self.streak;

        streak.failures += 1;
        streak.refusals = if code == Some(403) { streak.refusals + 1 } else { 0 };
        let warns = code != Some(404) && streak.failures == ROUTINE_FAILURES;
        streak.is_logged |= warns;
        // An API server that is starting refuses everyone until it has read the roles.
        self.has_listed &= code != Some(404) && streak.refusals < ROUTINE_FAILURES;
        // After any other failure the server may have been restored, and would wait in silence for our version.
        // A list adds to the load of a busy server, so that one is put off.
        let resumes = code == Some(429) && streak.failures < THROTTLING_TOLERATED;
        let state = match (self.has_listed, resumes) {
            (false, _) => Known::Nothing,
            (true, false) => Known::Old,
            (true, true) => Known::Current,
        };
        Reaction { pause: pause_after(streak.failures), resumes, state, warns }
    }
}

fn pause_after(failures: u32) -> Duration {
    FIRST_RETRY.saturating_mul(2_u32.saturating_pow(failures - 1)).min(SLOWEST_RETRY)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One word per failure of a watch that has listed. 0 stands for no answer.
    fn reactions(codes: &[u16]) -> String {
        let mut health = Health::default();
        health.succeed(false);
        let word = |code: &u16| {
            let reaction = health.fail(Some(*code).filter(|code| *code != 0));
            let word = match reaction.state {
                Known::Nothing => "unavailable",
                Known::Current => "resume",
                Known::Old => "list",
            };
            format!("{word}{}", if reaction.warns { "!" } else { "" })
        };
        codes.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_throttling_is_resumed_and_a_lasting_failure_is_logged_once() {
        for (codes, expected) in [
            (&[0, 503, 0, 0][..], "list list list! list"),
            (&[410], "list"),
            (&[429; 6], "resume resume resume! resume resume list"),
            (&[403, 403, 403, 500], "list list unavailable! unavailable"),
            (&[403, 0, 403, 403], "list list list! list"),
            (&[404; 3], "unavailable unavailable unavailable"),
        ] {
            assert_eq!(reactions(codes), expected, "{codes:?}");
        }
    }

    #[test]
    fn pauses_double_up_to_a_limit_and_a_success_starts_them_again() {
        let mut health = Health::default();
        let pauses = [(); 40].map(|()| health.fail(None).pause.as_millis());
        assert_eq!((&pauses[..7], pauses[39]), (&[250, 500, 1000, 2000, 4000, 8000, 8000][..], 8000));
        assert!(health.succeed(false));
        assert_eq!(health.fail(None).pause, FIRST_RETRY);
    }

    #[test]
    fn lists_between_streams_that_end_at_once_come_ever_more_slowly() {
        let mut health = Health::default();
        let rounds = [(); 4].map(|()| {
            assert!(!health.succeed(false));
            let reaction = health.end_early();
            (reaction.pause.as_millis(), reaction.warns)
        });
        assert_eq!(rounds, [(250, false), (500, false), (1000, true), (2000, false)]);
        assert!(health.succeed(true));
        assert_eq!(health.end_early().pause, FIRST_RETRY);
    }
}
