//! What lasts from one suite to the next: the workers, since a JVM takes long to warm up.

use anyhow::Result;

use crate::options::Options;
use crate::site::Site;
use crate::warm_up;
use crate::workers::Workers;

pub struct Bench<'a> {
    pub options: &'a Options,
    pub workers: Workers,
    /// The share of their time that the JVMs spent compiling when their warm-up ended.
    pub compiling: Option<f64>,
}

impl<'a> Bench<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            workers: Workers::default(),
            compiling: None,
        }
    }

    /// Gets ready for a suite. One that needs no warm JVM starts with no process from an earlier one.
    pub fn prepare(&mut self, needs_warm_jvms: bool) -> Result<()> {
        if !needs_warm_jvms {
            self.retire();
        } else if self.compiling.is_none() {
            crate::progress("Warming up the JVMs");
            let (servers, contenders) = (Site::Single.start(), self.options.contenders());
            let limit = self.options.warm_up;
            self.compiling = Some(warm_up::jvms(
                &mut self.workers,
                &contenders,
                &servers,
                limit,
            )?);
            self.workers.close()?;
        }
        Ok(())
    }

    /// Ends every worker.
    pub fn retire(&mut self) {
        *self = Self::new(self.options);
    }
}
