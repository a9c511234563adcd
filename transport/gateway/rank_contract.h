/* What a rank's library shares with its node helper and its gateway. The library links libc only,
 * so this header holds nothing but layouts and names. All parties are of one site and one build. */
#ifndef TRANSPORT_GATEWAY_RANK_CONTRACT_H
#define TRANSPORT_GATEWAY_RANK_CONTRACT_H

#include <stdint.h>

#define RANK_LIBRARY_NAME "libgridrun-rank.so"
#define RANK_LIBRARY_SONAME "libmpichx.so.0" /* once preloaded, it stands in for that library */
/* The same for the library through which a PMI-2 client reaches its launcher. */
#define RANK_PMI2_NAME "libgridrun-pmi2.so"
#define RANK_PMI2_SONAME "libpmi2.so.0"

/* A carried rank has the front preloaded in place of that library, and loads the carrier from the
 * path in RANK_CARRIER_VARIABLE. The carrier's PMI_FD, PMI_RANK, PMI_SIZE, MPI_LOCALRANKID,
 * MPI_LOCALNRANKS and MPIR_CVAR_* have RANK_CARRIER_PREFIX before their names, and describe the
 * whole world. The plain PMI_FD is for the program's own MPI, and leads to a world of this site's
 * ranks. Scripts read PMI_RANK and PMI_SIZE, so those are the whole world's except while that MPI
 * starts, when the two that have RANK_OWN_PREFIX take their place.
 *
 * While the mode is undecided a rank has all that, and the rank library behind the front. */
#define RANK_FRONT_NAME "libgridrun-front.so"
#define RANK_CARRIER_NAME "libgridrun-carrier.so"
#define RANK_CARRIER_VARIABLE "GRIDRUN_CARRIER"
#define RANK_CARRIER_PREFIX "GRIDRUN_CARRIER_"
#define RANK_OWN_PREFIX RANK_CARRIER_PREFIX "SITE_"

/* Each variable holds the number of an inherited descriptor, as PMI_FD does. */
#define RANK_PAGE_VARIABLE "GRIDRUN_PAGE_FD"     /* maps to a struct rank_page, writable */
#define RANK_LAYOUT_VARIABLE "GRIDRUN_LAYOUT_FD" /* maps to a struct rank_layout, read-only */
/* A stream socket; unset if nothing is routed. */
#define RANK_GATEWAY_VARIABLE "GRIDRUN_GATEWAY_FD"

/* The inode number of the socket that the helper gave as PMI_FD. A process whose PMI_FD is another
 * socket was started by a launcher that a rank ran, and is no part of the job. */
#define RANK_PMI_INODE_VARIABLE "GRIDRUN_PMI_INODE"

/* Equal to PMIX_NAMESPACE if that leads to the helper's PMIx server. */
#define RANK_NAMESPACE_VARIABLE "GRIDRUN_PMIX_NAMESPACE"

/* A guard of gass/mpi_kinds.c, with which Open MPI 5 cannot start. The library unsets it. */
#define RANK_GUARD_VARIABLE "OMPI_MCA_part"

/* The start of a path in /dev/shm, of the length of RANK_MPICH_TEMPORARY. When the ranks have
 * ended, the helper removes each file with this prefix and, for a link, also its target. */
#define RANK_LEFTOVERS_VARIABLE "GRIDRUN_LEFTOVERS"
#define RANK_MPICH_TEMPORARY "/dev/shm/mpich_shar_tmp"
/* The target of a link with this in its name goes only if it is a socket or an empty folder. Such
 * names sort in the order of their making, and the last is removed first. */
#define RANK_STAND_IN_MARK "stand-in-"

/* What the library asks of its helper, on MPI's PMI socket and between MPI's own requests. The
 * answer is one byte, which is 1 for success. */
enum rank_verb {
    RANK_PUT,
    RANK_HAS,
    RANK_BARRIER,
    RANK_LAST_BARRIER, /* ends MPI; the helper keeps later barriers within the site */
    /* The rest go on the socket of the program's own MPI. This one is answered when the layout has
     * the mode. `value` names that MPI, and `key` is not empty if it can be routed directly. */
    RANK_AWAIT_MODE,
    RANK_NAME_MPI, /* `value` names that MPI, for people */
    /* Asks for the PMIx server that the rank's page describes. The answer is a uint32_t, and that
     * many bytes of variables, each "NAME=value" and a zero byte. */
    RANK_PMIX,
};

struct rank_request {
    char zero; /* no request of MPI's starts with a zero byte */
    char verb;
    char key[30], value[64];
};

/* The PMI key under which each rank puts its MPICH's version and byte order, before the first
 * barrier. The helper fails the job if it meets two values, or a routed rank with none. */
#define RANK_MPI_KEY "gridrun-mpi"

/* The same for the bits of a long double's significand, which tell its formats apart. */
#define RANK_LONG_DOUBLE_KEY "gridrun-long-double"

enum { RANK_CONTRACT_MAGIC = 0x67720007, RANK_SITES_MAX = 1000 };

/* Where the ranks of one MPI_COMM_WORLD are. One copy serves a node. */
struct rank_layout {
    uint32_t magic;
    uint32_t size;               /* ranks */
    uint32_t site_count;         /* sites are numbered from 0 in the order of their first ranks */
    uint32_t route_tcp;          /* every pair of different ranks goes through the gateways */
    uint32_t native_collectives; /* leave all collectives to MPICH */
    uint32_t round_trip_us;      /* the longest between two sites; equal in every rank of a job */
    _Atomic uint32_t wan_rate; /* KiB a second that this site can send, or 0; changes at any time */
    _Atomic bool is_carried, is_undecided; /* the first is final once the second is false */
    uint16_t lan_of[RANK_SITES_MAX];       /* by site: its LAN, a number below RANK_SITES_MAX */
    uint32_t site_of[];                    /* by rank */
};

enum rank_flag {
    RANK_ROUTED = 1,    /* this rank's MPI reaches the network through the library */
    RANK_FINALIZED = 2, /* MPI_Finalize has passed its barrier */
    RANK_TAKEN = 4,     /* a process has started MPI as this rank, and has not ended it */
    RANK_USED = 8,      /* a process has started MPI as this rank */
    RANK_CROWDED = 16,  /* from the helper: its ranks outnumber the processors that it may use */
};

struct rank_traffic {
    uint64_t messages, bytes;
};

struct rank_pmix {
    char library[1024]; /* the libpmix that the rank's MPI has loaded, or else that MPI */
    char search[7168];  /* the rank's LD_LIBRARY_PATH */
};

/* One rank's state, which the helper reads even if the rank was killed. It starts as zeros, except
 * for `magic`, `rank` and RANK_CROWDED. */
struct rank_page {
    uint32_t magic;
    uint32_t rank;
    uint32_t flags; /* enum rank_flag */
    int32_t pid;    /* of the process that started MPI last */
    /* If the library cannot go on it explains here, as "what went wrong; what to do", and exits.
     * The job then fails with this message and status 125. */
    char failure[1008];
    char note[512]; /* shown to the user when the job ends, in any way */
    struct rank_pmix pmix;
    struct rank_traffic sent[]; /* by destination rank */
};

/* Both directions of the gateway socket carry frames: this header, in the host's byte order, and
 * then `length` bytes that gateways do not read. Frames between two ranks arrive once and in order.
 *
 * A gateway holds up to RANK_UNREAD_MAX bytes for a rank that is not reading. Past that it stops
 * reading from any rank whose next frame is for that one, and so holds up that sender's other
 * traffic; a sender avoids this by keeping less than that unread at each peer. */
struct rank_frame {
    uint32_t length; /* at most RANK_FRAME_MAX */
    uint32_t peer;   /* the destination's rank going in, the source's coming out */
};

enum { RANK_FRAME_MAX = 272 << 10, RANK_UNREAD_MAX = 32 << 20 };

#endif
