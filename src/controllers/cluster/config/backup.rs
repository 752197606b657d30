//! `spec.backup`, checked. A fault in it stops backups and nothing else.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use k8s_openapi::jiff::Timestamp;

use super::spellings::given;
use crate::backup::age_keys;
use crate::crd::cluster::{BackupSpec, Store};

const DEFAULT_KEEP: usize = 14;

#[derive(Clone)]
pub struct Backup {
    pub store: Store,
    /// `None` while it is suspended, too.
    pub schedule: Option<Schedule>,
    pub keep: usize,
    pub recipients: Vec<String>,
}

#[derive(Clone)]
pub struct Schedule {
    /// With its time zone.
    pub text: String,
    cron: Cron,
    zone: TimeZone,
}

impl Backup {
    pub fn resolve(spec: BackupSpec) -> Result<Self, String> {
        let recipients: Vec<_> =
            spec.age_recipients.iter().flatten().map(|it| it.trim().to_owned()).collect();
        if recipients.is_empty() != (spec.unencrypted == Some(true)) {
            return Err("spec.backup: set either ageRecipients or unencrypted: true".into());
        }
        // The text may be a private key, so it is not quoted.
        if let Some(position) = recipients.iter().position(|it| age_keys::recipient(it).is_none()) {
            return Err(format!(
                "spec.backup.ageRecipients[{position}]: must be a public key as `age-keygen -y` prints it"
            ));
        }
        let is_quantum_safe = |recipient: &String| recipient.starts_with("age1pq1");
        if recipients.iter().any(is_quantum_safe) && !recipients.iter().all(is_quantum_safe) {
            return Err("spec.backup.ageRecipients: age does not mix post-quantum keys with others".into());
        }
        let schedule =
            given(spec.schedule).map(|cron| Schedule::parse(&cron, given(spec.time_zone))).transpose()?;
        Ok(Self {
            store: spec.store,
            schedule: schedule.filter(|_| spec.suspend != Some(true)),
            keep: spec.keep.and_then(|keep| keep.try_into().ok()).unwrap_or(DEFAULT_KEEP),
            recipients,
        })
    }
}

impl Schedule {
    fn parse(cron: &str, zone: Option<String>) -> Result<Self, String> {
        let zone = zone.unwrap_or("UTC".into());
        // A sixth field would turn daily into hourly.
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        let schedule = Self {
            text: format!("{cron} {zone}"),
            cron: parser
                .parse(cron)
                .map_err(|error| format!("spec.backup.schedule: must be five cron fields: {error}"))?,
            zone: TimeZone::get(&zone)
                .map_err(|_| "spec.backup.timeZone: must be a name such as Europe/Berlin")?,
        };
        let comes = schedule.next_after(Timestamp::UNIX_EPOCH).is_some();
        comes.then_some(schedule).ok_or("spec.backup.schedule: that day never comes".into())
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let start = jiff::Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
        Timestamp::from_second(self.cron.find_next_occurrence(&start, false).ok()?.timestamp().as_second())
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resolve(fields: &Value) -> Result<Backup, String> {
        let mut spec = json!({"store": {}, "unencrypted": true});
        json_patch::merge(&mut spec, fields);
        Backup::resolve(serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn a_schedule_keeps_to_its_zone_and_skips_no_day_when_the_clocks_change() {
        let next = |cron: &str, after: &str| {
            let backup = resolve(&json!({"schedule": cron, "timeZone": "Europe/Berlin"})).unwrap();
            backup.schedule.unwrap().next_after(after.parse().unwrap()).unwrap().to_string()
        };
        assert_eq!(next("0 2 * * *", "2027-01-10T01:00:00Z"), "2027-01-11T01:00:00Z");
        assert_eq!(next("30 2 * * *", "2027-03-27T12:00:00Z"), "2027-03-28T01:00:00Z");
        assert_eq!(next("@daily", "2027-07-01T12:00:00Z"), "2027-07-01T22:00:00Z");
    }

    #[test]
    fn each_fault_names_its_field() {
        for (fields, field) in [
            (json!({"schedule": "0 0 2 * * *"}), "schedule"),
            (json!({"schedule": "0 0 31 2 *"}), "schedule"),
            (json!({"schedule": "0 0 * * *", "timeZone": "Berlin"}), "timeZone"),
            (json!({"unencrypted": false}), "ageRecipients"),
            (json!({"unencrypted": null, "ageRecipients": ["AGE-SECRET-KEY-1X"]}), "ageRecipients[0]"),
        ] {
            let fault = resolve(&fields).err().unwrap();
            assert!(fault.contains(field) && !fault.contains("SECRET"), "{fault}");
        }
    }
}
