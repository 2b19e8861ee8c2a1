#if UNITY_5_3_OR_NEWER
#nullable enable

using UnityEngine;

namespace Evershard
{
    /// <summary>On each instance that <see cref="EvershardPrefabs"/> has made.</summary>
    public sealed class EvershardEntity : MonoBehaviour
    {
        /// <summary>What it shows, from <c>Start</c> on.</summary>
        public Entity? Entity { get; internal set; }
    }
}
#endif
