//! The only match on [`Kind`].

use super::shared::Primitive;
use crate::protocol::Kind;

macro_rules! register_primitives {
    ($($kind:ident => $primitive:path,)*) => {
        pub(super) const fn get_primitive(kind: Kind) -> &'static Primitive {
            match kind {
                $(Kind::$kind => &$primitive,)*
            }
        }

        impl Kind {
            /// Every kind.
            pub const ALL: [Self; [$(Kind::$kind),*].len()] = [$(Self::$kind),*];
        }
    };
}

register_primitives! {
    Lock => super::lock::LOCK,
    Fenced => super::fenced::FENCED,
    Fair => super::fair::FAIR,
    Read => super::read_write::READ,
    Write => super::read_write::WRITE,
    Semaphore => super::semaphore::SEMAPHORE,
    Permits => super::permits::PERMITS,
    Latch => super::latch::LATCH,
}
