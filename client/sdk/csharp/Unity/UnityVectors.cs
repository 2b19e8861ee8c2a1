#if UNITY_5_3_OR_NEWER
#nullable enable

using UnityEngine;

namespace Evershard
{
    /// <summary>Converts places, directions and rotations, by <see cref="Axes.Unity"/>.</summary>
    public static class UnityVectors
    {
        /// <summary>For moves and messages.</summary>
        public static System.Numerics.Vector3 ToServer(this Vector3 vector) => Axes.Unity.ToServer(new System.Numerics.Vector3(vector.x, vector.y, vector.z));

        /// <summary>For a delegated pose.</summary>
        public static System.Numerics.Quaternion ToServer(this Quaternion rotation) =>
            Axes.Unity.ToServer(new System.Numerics.Quaternion(rotation.x, rotation.y, rotation.z, rotation.w));

        /// <summary>For what the server says.</summary>
        public static Vector3 ToUnity(this System.Numerics.Vector3 vector)
        {
            var own = Axes.Unity.ToEngine(vector);
            return new Vector3(own.X, own.Y, own.Z);
        }
    }
}
#endif
