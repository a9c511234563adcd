/* What a node helper and its gridrun-pmix say to each other: lines of text, on the server's stdin
 * and on PMIX_LINES_FD. It is started as
 *
 *   gridrun-pmix LIBRARY NAMESPACE SIZE NODE FOLDER RANK:APPNUM...
 *
 * for the ranks that one world has on node number NODE. LIBRARY is as in struct rank_page. The
 * server ends when its stdin does; if it fails, the last line on its stderr says why.
 *
 * In both directions:
 *   put KEY VALUE            a part of a fence: from this node, or from any
 *   fence                    this node has entered the fence; or, all have
 * From the server:
 *   set RANK NAME=value      a variable that leads the rank to the server
 *   ready RANK               those were all
 *   finalize RANK, abort RANK CODE */
#ifndef GRAM_NODE_PMI_PMIX_LINES_H
#define GRAM_NODE_PMI_PMIX_LINES_H

#define PMIX_LINES_PROGRAM "gridrun-pmix"

enum { PMIX_LINES_FD = 3, PMIX_LINES_VALUE_MAX = 1024, PMIX_LINES_MAX = 16 << 10 };

#endif
